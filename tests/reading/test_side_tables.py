import pytest

from eigenwatch.errors import InputError
from eigenwatch_adapters.sources.side_tables import read_labels, read_numbers
from tests.reading.support import write


@pytest.mark.parametrize(
    "content",
    [
        "asset,weight\nNA,0.125\n0005,-0.03\n",
        ",weight\nNA,0.125\n0005,-0.03\n",
        "My book\n\nWEIGHT;Ticker\n0,125;NA\n\n-0,03;0005\n0,095;Total\n",
        "Symbol\tWeight (%)\nNA\t12.5\n0005\t-3".encode("utf-16"),
        "asset,amount,weight\nNA,7,12.5%\n0005,7,-3%\n",
    ],
)
def test_positions_as_people_save_them(tmp_path, content):
    found = read_numbers(write(tmp_path, content), "weight", "amount")
    assert found == ("weight", {"NA": 0.125, "0005": -0.03})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("asset,weight\nA,1\nA,1\n", "row 3.*also in row 2"),
        ("asset,weight\nA,\n", "row 2, column weight"),
        ("asset,weight\nA,much\n", "row 2, column weight"),
        ("asset,weight\n,1\n", "row 2, column asset"),
        ("asset,weight\n", "no rows"),
        ("asset,size\nA,1\n", "asset and weight or amount"),
    ],
)
def test_faulty_positions(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_numbers(write(tmp_path, content), "weight", "amount")


def test_labels(tmp_path):
    path = write(tmp_path, "ticker,name,Sector\n'=A,Alpha, Énergie\nB,Beta,\n".encode("cp1252"))
    assert read_labels(path, "sector") == {"=A": "Énergie"}
