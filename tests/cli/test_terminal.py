from types import SimpleNamespace

from chronotext._cli import terminal
from chronotext._utils.progress import task


def test_a_slow_first_step_does_not_count_towards_the_time_left(monkeypatch, capsys):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(terminal, "time", clock)
    with terminal.reporting(quiet=False), task("Counting", 10) as advance:
        for seconds in (100, 11):
            clock.now += seconds
            advance(1)
    assert capsys.readouterr().err == "Counting: 10%\nCounting: 20%, 88 s left\n"
