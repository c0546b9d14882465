import pytest

from hive.journal.intake import from_foreign_line


@pytest.mark.parametrize(("value", "is_taken"), [("1e99", True), ('"Infinity"', True), ("[-1e999]", False)])
def test_a_line_that_could_not_be_written_back_is_no_operation(value, is_taken):
    start = '{"id":"06561f2c9a41b07d3e91c5aa","at":1,"kind":"k","target":"t","actor":"a","data":{"x":'
    assert (from_foreign_line(start + value + "}}") is not None) == is_taken
