"""The demo command."""

from command_line import LOG

from sklearn_recsys.datasets import make_interactions


def test_demo_beats_popularity_and_lists_ten_titles(cli):
    out, err = cli("demo")
    lines = out.splitlines()
    wals, popular = (
        float(line.split()[-1]) for line in lines if line.startswith(("WALS", "MostPopular"))
    )
    assert lines[0].startswith("Generated data")
    assert wals > 2 * popular > 0
    habits = [line.split()[-3:-1] for line in lines if line.startswith("watched")]
    assert [float(hybrid) > 1.15 * float(wals) for hybrid, wals in habits] == [True, True]
    assert [line.split()[0] for line in lines[-10:]] == [str(rank) for rank in range(1, 11)]
    titles = make_interactions().items["title"]
    assert all(any(title in line for title in titles) for line in lines[-10:])
    assert err == ""


def test_demo_reads_a_movielens_folder(cli, tmp_path):
    rows = zip(LOG["user"], LOG["item"], LOG["rating"], strict=True)
    (tmp_path / "ratings.dat").write_text("".join(f"{u}::{i}::{r:g}::9e8\n" for u, i, r in rows))
    films = "".join(f"{item}::Film\x1b[2J {item} (1999)::Drama\n" for item in range(1, 61))
    (tmp_path / "movies.dat").write_text(films)
    out, _ = cli("demo .")
    assert "1,600 ratings by 80 users" in out
    assert r"Film\x1b[2J" in out
