import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.sources.files.node_list import expand, parse_node_list, read_node_list


def parsed(text):
    nodes, problems = parse_node_list(text.split("\n"), "nodes")
    return [(n.name, n.cores, n.mark) for n in nodes], [problem.line for problem in problems]


@pytest.mark.parametrize(
    "text",
    [
        "n01 8\nn02 8",
        "# Rack 1\n\n  N01,8   # new\nN02,\t8,\n",
        'Our cluster, 2026\nHostname;CPUs\n"n01";"8"\nn02;8.0\n;;',
        "| Node | Cores |\n|---|---|\n| n[01-02] | 8 |",
        "n0[1,2] cpus=8",
        "n01 4\nn[01-02]\t8 cores",
        "Name,Cores,Rack\nn01,8,A1\nn02,8,A2",
        'Rack;Memory GB;CPU count;Host name;Notes\n4;256;8;n01;\n4;512;8;n02;"new; fast"',
        "name  rack  cores\nn01   7     8\nn02   7     8",
        "| Rack | Node | Cores |\n|---|---|---|\n| 3 | n[01-02] | 8 |",
        "Inventory,2026\nNode name,CPUs,Cores (total),Rack\nn01,2,8\nn02,2,8,A2",
        "#,Hostname,No. of cores,Wiki\n1,n01,8,https://wiki/n01\n2,n02,8,see #4",
        'Name;Host;Type;CPU cores;Notes\nJo;n01;Server;8;"new\nn03;8"\nJo;n02;Server;8;19" wide',
        "Name,Cores,Status\nn01,8,In service\nn02,8,n/a\nTotal,16,",
        "Name,Cores\nn0[1,2],8",
        "Our worker nodes\nHost name  Cores\nn01 8\nn02 8",
        "Name,Cores\nn01,8\n\nCores,Name\n8,n02",
    ],
)
def test_a_list_as_people_type_it(text):
    assert parsed(text) == ([("n01", 8, None), ("n02", 8, None)], [])


def test_marks_and_missing_counts():
    assert parsed("a 4 Retired\nb maintenance\nc.example.org")[0] == [
        ("a", 4, "retired"),
        ("b", None, "maintenance"),
        ("c.example.org", None, None),
    ]


def test_under_a_header_an_unclear_cell_is_named_and_its_machine_is_kept():
    text = "Name,Cores,Rack,Status\na,4,1,retired\nb,,2,\nc,2x16,3\nd,4,4,broken"
    machines = [("a", 4, "retired"), ("b", None, None), ("c", None, None), ("d", 4, None)]
    assert parsed(text) == (machines, [4, 5])


def test_a_figure_under_another_heading_is_not_taken_for_cores():
    assert parsed("Name,Rack\na,7\nb,9") == ([("a", None, None), ("b", None, None)], [2])


def test_with_no_header_one_more_column_loses_no_machine():
    nodes, (extra, slip) = parse_node_list(["a,64,A1", "b,32,A2", "c 8 retierd"], "nodes")
    assert [(node.name, node.cores) for node in nodes] == [("a", 64), ("b", 32), ("c", 8)]
    assert ("passed over" in extra.message, "`retired`?" in slip.message) == (True, True)


def test_a_workbook_is_refused_by_name(tmp_path):
    (tmp_path / "nodes.xlsx").write_bytes(b"PK\x03\x04node01 8\n")
    nodes, (problem,) = read_node_list(tmp_path / "nodes.xlsx")
    assert (nodes, "Save its sheet as CSV" in problem.message) == ([], True)


@pytest.mark.parametrize(
    "line", ["n1 eight", "n1 8 64", "n1 0", "n[9-1] 8", "n[1-3 8", "n[0-999][0-999] 8", "8 n1"]
)
def test_an_unclear_line_is_named_and_the_rest_are_read(line):
    assert parsed(f"good 4\n{line}") == ([("good", 4, None)], [2])


@given(st.integers(0, 200), st.integers(0, 30), st.integers(1, 4))
def test_a_range_keeps_its_padding(first, more, width):
    names = expand(f"r[{first:0{width}}-{first + more}]x")
    digits = len(f"{first:0{width}}")
    assert names == [f"r{number:0{digits}}x" for number in range(first, first + more + 1)]


@given(st.text("n1[]-, #\n\t;é", max_size=20))
def test_any_text_gives_plain_names_or_problems(text):
    assert all(name.isascii() and "[" not in name for name, *_ in parsed(text)[0])


def test_a_missing_file_is_a_problem(tmp_path):
    assert "cannot be read" in str(read_node_list(tmp_path / "absent")[1][0])


def test_the_empty_file_that_a_failed_export_leaves_is_a_problem(tmp_path):
    (tmp_path / "nodes.csv").write_text("Name,Cores\n")
    assert "lists no machine" in str(read_node_list(tmp_path / "nodes.csv")[1][0])
