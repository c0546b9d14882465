import pytest

from swarm.skills import read_skill, skill_files, skills_list

SKILL = '---\nname: sql\ndescription: >-\n  Write "safe"\n\n  queries\nx: y\n---\n# SQL\n\nBind.\n'


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_skill_reads_the_same_however_it_was_saved(project, session, end):
    folder = project.root / ".claude/skills/data/SQL"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(SKILL.replace("\n", end).encode("utf-8-sig"))
    skill = read_skill(skill_files(session.store.repo), "sql")
    assert (skill.description, skill.body) == ('Write "safe" queries', "# SQL\n\nBind.")


def test_skills_are_found_where_the_clients_are_told_to_look(session, tmp_path, monkeypatch):
    for variable, below in (("XDG_CONFIG_HOME", "opencode"), ("CLAUDE_CONFIG_DIR", ""), ("CODEX_HOME", "")):
        monkeypatch.setenv(variable, str(tmp_path / variable))
        skills = tmp_path / variable / below / "skills"
        (skills / "odd/SKILL.md").mkdir(parents=True)
        (skills / variable).mkdir()
        (skills / variable / "SKILL.md").write_text(SKILL)
    names = [skill["name"] for skill in skills_list(session)["skills"]]
    assert names == ["claude_config_dir", "codex_home", "xdg_config_home"]
