"""Every plugin keeps the contract on the recordings of its program."""

from kintail.testing.contract import check_contract
from recordings import each_recording


@each_recording
def test_plugin_keeps_the_contract(recording):
    check_contract(recording.home)
