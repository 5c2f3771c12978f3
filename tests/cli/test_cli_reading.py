"""The flags that say how to read a file."""

from pathlib import Path

import pandas as pd
import pytest
from command_line import records, saved
from exports import workbook

from sklearn_recsys import WALS, load

FIT = "fit f -o m --set k=1"


def test_lists_with_positions_as_times(cli):
    Path("f").write_text(
        "".join(f"{u} {u + 20} {u + 21} {u + 22}{' 40' * (u % 2)}\n" for u in range(12))
    )
    assert "pass --layout 'lists'" in cli(FIT, code=1)[1]
    command = "evaluate f --model MostPopular --layout lists"
    assert "--time-col position" in cli(command)[1]
    assert "last row, by time, of 12 of 12 users" in cli(f"{command} --time-col position")[1]


def test_event_values_and_missing(cli):
    Path("f").write_text("user,item,event\n1,31,view\n1,32,buy\nNA,33,view\n2,31,undo\n")
    assert "The target is 'buy'" in cli(FIT)[1]
    _, err = cli(f"{FIT} --event-values view=1,buy=7 --missing NA --missing undo")
    assert "from 1 to 7" in err
    assert load("m").item_ids_.tolist() == [31, 32]
    assert "like view=1" in cli(f"{FIT} --event-values view", code=2)[1]


def test_evaluate_says_what_minus_one_may_mean(cli):
    stars = [-1, 8, 9, 7, 10, -1, 6, 8]
    Path("f").write_text(
        "user,item,rating\n"
        + "".join(f"{n // 8},{20 + n % 11},{stars[n % 8]}\n" for n in range(48))
    )
    command = "evaluate f --model MostPopular"
    assert '"not rated", pass --missing -1' in cli(command, code=1)[1]
    assert "from -1 to 10" in cli(f"{command} --missing", "")[1]
    assert "from 6 to 10, are taken as ratings" in cli(f"{command} --missing -1")[1]


@pytest.mark.parametrize("text", ["Movie ID,Your Rating\n3,5\n7,2\n", "3,5\n7,2\n"])
def test_one_persons_history(cli, text):
    model = saved(WALS(k=4))
    Path("f").write_text(text)
    out, _ = cli("recommend m --history f --user-col none --format jsonl")
    assert records(out) == model.recommend_from([(0, 3), (0, 7)], [5, 2]).to_dict("records")


def test_times_in_two_columns_and_in_a_pattern(cli):
    rows = "".join(f"{n // 4},{20 + n % 7},0{n % 4 + 1}/02/2024,9:{n + 10}\n" for n in range(48))
    Path("f").write_text("user,item,Order date,Time\n" + rows)
    command = "evaluate f --model MostPopular"
    _, err = cli(command, code=1)
    assert "'Order date + Time', row 2" in err
    assert "passed as --time-format" in err
    Path("f").write_text("user,item,Date,Time\n" + rows.replace(",9:", ",9h"))
    _, err = cli(f"{command} --time-cols Date,3 --time-format", "%d/%m/%Y %Hh%M")
    assert "time 'Date' + 'Time'" in err
    assert "last row, by time, of 12 of 12 users" in err
    assert "Pass one of them" in cli(f"{command} --time-cols 2,3 --time-col 2", code=1)[1]


def test_one_sheet_of_a_workbook(cli):
    log = pd.DataFrame({"user": [1, 2], "item": [31, 32]})
    Path("f").write_bytes(workbook(old=log.assign(qty=1), new=log + 2))
    assert "one's name as --sheet." in cli(FIT, code=1)[1]
    cli(f"{FIT} --sheet new")
    assert load("m").item_ids_.tolist() == [33, 34]
    log.to_csv("later", index=False)
    cli("update m later -o m")
    assert load("m").item_ids_.tolist() == [31, 32, 33, 34]
