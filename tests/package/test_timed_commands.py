from benchmarks.commands import COMMANDS
from kijun.cli import kijun


def test_the_benchmark_times_every_command():
    names = {
        f"{name} {inner}".strip()
        for name, command in kijun.commands.items()
        for inner in getattr(command, "commands", [""])
    }
    lines = [f"{line} " for lines in COMMANDS.values() for line in lines]
    untimed = {name for name in names if not any(line.startswith(f"{name} ") for line in lines)}
    assert untimed == {"serve"}  # whose pages it times
