import tqdm.std

from trtface.progress import progress


def test_a_bar_keeps_moving_after_the_leap_of_a_resumed_job(capsys, monkeypatch):
    now = [0]
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    with progress(None, "training", "steps", total=1000) as bar:
        for steps in (600, 1, 1):
            now[0] += 60
            bar.update(steps)
        assert "602/1000" in capsys.readouterr().err
