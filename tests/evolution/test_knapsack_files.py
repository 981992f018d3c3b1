from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kancil.evolution import make_problem


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("knapsack") / "items.csv"

    def read(text, encoding="utf-8", **settings):
        path.write_bytes(text.encode(encoding))
        knapsack = make_problem(path, **settings)
        return knapsack.profits.tolist(), knapsack.weights.tolist(), knapsack.capacity

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\n2\n50\n\n1200 10.5\n60 20\n",
        "\ufeff2 50\r\n1200\t10,5\r\n60\t20\r\n",
        "Camping trip 2024\r2\r50\r# profit first\r1200, 10.5\r60, 20",
        "2,\n50,\n1200,10.5\n60,20\n,\n",
        "2;\n50;\n1.200;10,5\n60;20",
        "2 50 1200 10.5 60 20",
        "2 50\n1200 10.5\n60 20\n1 0\n",
        "capacity,50\nprofit,weight\n1200,10.5\n60,20\n",
        "Profit and weight\nCapacity: 50\n\nWEIGHT (kg);Name;Profit\n10,5;tent;1 200\n20;pot;60",
        'item,value,weight\n"a, b","1,200",10.5\nc,60,20\nTotal,1260,30.5\ncapacity,,50',
        "Kapasitas 50\nberat   nilai\n10.5    1.2e3\n20      60\n",
    ],
)
def test_forms_of_one_knapsack(read, text):
    assert read(text) == ([1200, 60], [10.5, 20], 50)


def test_a_given_capacity_wins_and_accents_do_no_harm(read):
    assert read("1 9 4 5", capacity=7) == ([4], [5], 7)
    assert read("name,profit,weight\ncafé,4,5", "cp1252", capacity=7) == ([4], [5], 7)
    assert read("1 9 4 5", "utf-16") == ([4], [5], 9)
    assert read('item,weight,profit\n"big\ntent",5,4', capacity=7) == ([4], [5], 7)


def test_a_row_of_profits_and_a_row_of_weights_are_not_pairs(read):
    assert read("4 10\n10 40 30 50\n5 4 6 3") == ([10, 40, 30, 50], [5, 4, 6, 3], 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("3\n50\n1 2\n3 4", "line 1: the count is 3, but 2 items follow"),
        ("2\n50\n1 2\n3", "line 4: expected a profit and a weight"),
        ("2\n50\n1 2\n3 heavy", "line 4: the weight 'heavy' is not a number"),
        ("1\n50\n-1 2", "line 3: the profit '-1' must be from 0"),
        ("profit,weight\n1,2", "--capacity"),
        ("profit,weight\n", "line 1, but no rows"),
        ("profit,weight\n1,2\n\n3,", "line 4: the weight '' is empty"),
        ("profit,weight\n1,2,5", "line 2: the row has 3 cells"),
        ("profit,value,weight\n1,2,5", "line 1: several columns name the profit"),
        ("profit;weight\n1.200;2", "line 2: the profit '1.200' could have decimals or thousands"),
        ("profit;weight\n1,5;2.5\n1.500;2", "line 3: the profit '1.500' could have decimals"),
        ("price,mass\nx,y", "columns profit and weight"),
        pytest.param("1 " * 2_500_001, "limit is 5,000,000 bytes", id="too large"),
    ],
)
def test_errors_name_the_line_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@given(st.lists(st.sampled_from([*'012 ,;."\n\t-e', "profit,weight\n", "capacity "])).map("".join))
def test_any_text_is_read_or_refused(read, text):
    with suppress(ValueError):
        read(text)


PISINGER = "knapPI_1_4\nn 4\nc 10\nz 90\ntime 0.00\n1,10,5,0\n2,40,4,1\n3,30,6,0\n4,50,3,1\n-----\n"


@pytest.mark.parametrize(
    "text",
    [
        "10 4\n10 5\n40 4\n30 6\n50 3\n",
        "10\n4\n10 40 30 50\n5 4 6 3\n",
        "4 1 90\n10 40 30 50\n5 4 6 3\n10\n",
        " 1\n 4 1 0\n 10 40 30\n 50\n 5 4 6\n 3\n 10\n",
        PISINGER,
        PISINGER.upper().replace(",", ";"),
    ],
)
def test_published_forms(text, tmp_path):
    (tmp_path / "items").write_text(text)
    assert make_problem(tmp_path / "items").optimum == 90


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PISINGER * 2, "line 12: a second knapsack"),
        (PISINGER.replace("1,10,", "1,,"), "line 6: the profit .* is empty"),
        ("2 2 0\n1 2\n3 4\n5 6\n7 8", "2 constraints"),
    ],
)
def test_a_published_form_with_a_fault_is_refused(text, cause, tmp_path):
    (tmp_path / "items").write_text(text)
    with pytest.raises(ValueError, match=cause):
        make_problem(tmp_path / "items")
