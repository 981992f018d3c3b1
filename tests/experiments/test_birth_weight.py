import pytest

from experiments.birth_weight import main


def test_the_published_numbers_are_reproduced(data_folder, tmp_path, capsys):
    report = main(out=tmp_path)
    assert report.coefficients.coefficient.tolist() == pytest.approx(
        [1.2954, -0.0238, -0.0142, 1.0039, 0.4331, -0.0493], abs=5e-5
    )
    assert report.coefficients.wald.tolist() == pytest.approx(
        [1.4617, 0.4988, 4.7430, 4.0660, 1.4296, 0.0869], abs=5e-5
    )
    assert (*report.likelihood_ratio, report.likelihood_ratio.p) == pytest.approx(
        (12.0991, 5, 0.0335), abs=5e-5
    )
    assert (*report.hosmer_lemeshow, report.hosmer_lemeshow.p) == pytest.approx(
        (3.3126, 8, 0.9132), abs=5e-5
    )
    assert "published" in capsys.readouterr().out


def test_without_the_data_it_says_where_to_get_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("KANCIL_DATA", str(tmp_path))
    assert main() is None
    assert "MASS" in capsys.readouterr().out


def test_a_file_without_the_columns_is_refused(tmp_path):
    (tmp_path / "other.csv").write_text("low,age,race,ftv\n0,19,2,0\n")
    with pytest.raises(ValueError, match="lwt"):
        main(tmp_path / "other.csv", out=tmp_path)
