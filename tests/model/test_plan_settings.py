"""A setting of the plan is one line of its class."""

import json
from dataclasses import dataclass, field

from tfxla.model.plan import (
    Hardware,
    Plan,
    ProcessSettings,
    SessionSettings,
    in_words,
    with_values,
)


def test_only_what_is_not_at_its_default_is_named():
    assert not in_words(SessionSettings(), ProcessSettings())
    assert in_words(SessionSettings(-1, 0, False), ProcessSettings(True, False)) == [
        *("oneDNN", "one op at a time", "no remapping", "no thunk runtime")
    ]


def test_a_new_setting_is_set_named_and_stored():
    @dataclass(frozen=True)
    class Extended(SessionSettings):
        folding: bool = field(default=True, metadata={"called": "folding"})

    session, process = (with_values(it(), {"folding": False}) for it in (Extended, ProcessSettings))
    assert in_words(session, process) == ["no folding"]
    plan = Plan("", Hardware("", "CPU", "", 1), (), "AS_SAVED", session, process, (), (), ())
    assert json.loads(plan.to_bytes())["session"]["folding"] is False
