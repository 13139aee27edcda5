import numpy as np
import pytest

from tfgan_restart.runs.metrics_log import read_metrics, read_rows


@pytest.mark.parametrize(
    "text",
    [
        "step,loss,note\n1,0.5,\n2,,fine\n3,0.",  # killed within a row
        "\ufeffstep;loss;note\r\n2;;fine\r\n\r\n1;0,5;",  # sorted and saved by a spreadsheet
        'step,loss,note\n1,0.5,\n2,,"fine,\nso far"',
    ],
)
def test_a_log_reads_alike_however_it_was_saved(text, tmp_path):
    (path := tmp_path / "metrics.csv").write_bytes(text.encode())
    np.testing.assert_equal(read_metrics(path), {"step": [1, 2], "loss": [0.5, np.nan]})
    assert read_rows(path)[1][1]["note"] in ("fine", "fine,\nso far")
