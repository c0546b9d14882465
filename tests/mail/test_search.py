from mail.tools import swarmmail_prune, swarmmail_search, swarmmail_send


def test_words_are_found_inside_chinese_and_japanese_mail_also_after_pruning(session):
    swarmmail_send(session, ["user"], "数据库迁移已完成", "ログイン画面のbugを修正")

    def hits():
        return [len(swarmmail_search(session, text)["messages"]) for text in ("迁移", "画面 bug", "移迁")]

    assert hits() == [1, 1, 0]
    swarmmail_prune(session)
    assert hits() == [1, 1, 0]
