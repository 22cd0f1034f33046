import pytest

from farm.model.heat import GateRecord, Reading
from tests.checks import judging
from tests.jobs import codes

SETTINGS = "settings get system screen_off_timeout; settings get global stay_on_while_plugged_in"
NAP = "#!/bin/sh\nsleep 1; input keyevent SLEEP; input keyevent WAKEUP; echo 'decode: 10'\n"


@pytest.fixture
def phone(lab, workbench):
    phone = lab.add_phone("phone")
    phone.set_charger(False)
    workbench.use(lab)
    return phone


def test_a_phone_on_its_battery_is_kept_awake_and_gets_its_settings_back(phone, workbench):
    phone.shell("settings put system screen_off_timeout 500")
    (result,) = workbench.run(workbench.job(tenths=15))
    assert (workbench.verdicts(result), result.value("decode_tps")) == (["ok"], 100)
    assert phone.shell(SETTINGS).split() == ["500", "0"]


def test_a_phone_whose_lock_screen_goes_dark_is_said_to_have_slept(phone, workbench):
    phone.set_pin(lock_screen_seconds=0.5)
    (result,) = workbench.run(workbench.job(tenths=12, scatter={"retries": 0}))
    assert (result.verdict, result.findings[0].code) == ("throttled", "phone-slept")
    assert "`Dozing`" in result.findings[0].message


def test_a_sleep_between_two_samples_is_noticed_and_the_task_tried_again(phone, workbench):
    once = NAP.replace("sleep 1;", "mkdir /data/local/tmp/once && sleep 1 &&")
    (result,) = workbench.run(workbench.job(engine=once))
    assert workbench.verdicts(result) == ["throttled", "ok"]
    assert "phone-slept" not in codes(result)


@pytest.mark.parametrize(
    ("plugged", "states", "verdict", "found"),
    [
        (False, ["Awake", "Dreaming"], "ok", []),
        (False, ["Asleep", "Asleep"], "throttled", ["phone-slept"]),
        (True, ["Awake", "Dozing"], "throttled", ["phone-slept"]),
        (True, ["Dozing", "Dozing"], "ok", ["screen-off"]),
        (False, [None, None], "ok", ["sleep-unknown"]),
        (True, [None, None], "ok", []),
    ],
)
def test_only_the_phones_own_words_convict_it_of_sleep(plugged, states, verdict, found):
    judgement = judging.judged_speeds(
        10,
        device=judging.phone(),
        gate=GateRecord(reading=Reading(at=0, plugged=plugged)),
        trace=[Reading(at=at, wakefulness=state) for at, state in enumerate(states)],
    )
    assert judgement.verdict == verdict
    assert [code for code in judging.codes(judgement) if code != "thermal-unknown"] == found
