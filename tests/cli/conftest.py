import pytest
from command_line import LOG

from sklearn_recsys._cli import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds log.csv. Returns its output and its messages."""
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)

    def run(command, *more, code=0):
        result = main([*command.split(), *more])
        out, err = capsys.readouterr()
        assert result == code, err
        assert all(line.isprintable() for line in (out + err).split("\n"))
        return out, err

    return run
