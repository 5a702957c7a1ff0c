import json

import pytest

from tfxla.cli import main


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, where a test's patches apply. Gives its out and err."""

    def run(program, *arguments, status=0):
        entry_point = {"tfxla": main.main, "tfxla-rewrite": main.rewrite_main}[program]
        try:
            actual = entry_point(list(map(str, arguments)))
        except SystemExit as stop:
            actual = stop.code
        printed = capsys.readouterr()
        assert actual == status, printed.out + printed.err
        return printed

    return run


@pytest.fixture
def cli_report(cli):
    return lambda *words, **options: json.loads(cli(*words, "--json", **options).out)
