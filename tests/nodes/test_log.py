import logging

from support.graphs import Graph


def test_a_run_is_logged_while_another_pack_mutes_the_root_logger(caplog):
    """As Ultimate SD Upscale does around its tiles."""
    caplog.set_level(logging.CRITICAL + 1)
    caplog.handler.setLevel(logging.INFO)  # it leaves the console's handler alone
    Graph(steps=4).through("apply")
    (line,) = [record.getMessage() for record in caplog.records if record.name == "cfg_mp"]
    assert line.startswith("[CFG-MP]") and "model calls" in line
