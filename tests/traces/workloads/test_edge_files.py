"""The users' own edge lists and matrices."""

import gzip

from tests.support.harness import FAULTS, CommandTest

EDGES = "0 1\n0 2\n1 3\n2 3\n3 4\n0 5\n"
MATRIX = "%%MatrixMarket matrix coordinate real general\n3 3 3\n1 1 1.5\n2 1 -2\n1 2 -2\n"


class EdgeFilesTest(CommandTest):
    def rows_from(self, workload: str, content: str | bytes) -> list[str]:
        return self.csv_rows(f"gen:{workload},file:{self.write('données 辺.txt', content)}")

    def test_edge_lists_as_people_have_them(self) -> None:
        expected = self.rows_from("graph", EDGES)
        named = "".join(f'"Zoë {line[0]}","Zoë {line[2]}"\n' for line in EDGES.splitlines())
        for form in (
            "# Directed graph\n# FromNodeId\tToNodeId\n" + EDGES.replace(" ", "\t"),
            ("My graph\r\n\r\nu;v;w\r\n" + EDGES.replace(" ", ";").replace("\n", ";0,5\r\n")).encode("utf-16"),
            "% sym\n" + EDGES.replace("\n", " 0,5\n").replace("4", "40000000000"),
            "Source,Target\n" + named,
            named,
            named.replace("Zoë 3", "3").replace("Zoë 4", "4"),
            ",u,v\n" + "".join(f"{i},{line[0]},{line[2]}\n" for i, line in enumerate(EDGES.splitlines())),
            "weight,dst,src\n" + "".join(f"9,{line[2]},{line[0]}\n" for line in EDGES.splitlines()),
            EDGES.replace(" ", "\t", 2),
            "digraph {\n" + EDGES.replace(" ", " -> ").replace("\n", " [weight=2];\n") + "}\n",
            "// by hand\n" + "".join(f"node{line[0]}\t\tnode{line[2]}\n" for line in EDGES.splitlines()),
            "# id,source,target\n" + "".join(f"{i},{line[0]},{line[2]}\n" for i, line in enumerate(EDGES.splitlines())),
            ":START_ID,year:int,:END_ID\n" + EDGES.replace(" ", ",1999,"),
            "".join(f"['v{line[0]}', 'v{line[2]}'],\n" for line in EDGES.splitlines()),
            "".join(f"v{line[0]} v{line[2]} 0,5\n" for line in EDGES.splitlines()),
            "".join(f"#{line[0]}t,#{line[2]}t\n" for line in EDGES.splitlines()),
            "".join(f"e {line}\n" for line in EDGES.splitlines()),
            "id,u,v\n" + "".join(f"{i},{line[0]},{line[2]}\n" for i, line in enumerate(EDGES.splitlines())),
            '"V1" "V2"\n'
            + "".join(f'"{i * 3}" "v{line[0]}" "v{line[2]}"\n' for i, line in enumerate(EDGES.splitlines())),
            "head\trelation\ttail\n" + "".join(f"v{line[0]}\tknows\tv{line[2]}\n" for line in EDGES.splitlines()),
            "src,dst\n" + EDGES.replace(" ", ",").replace("2,3\n", "src,dst\n2,3 # joined here\n"),
            "6 6\n" + EDGES,
            gzip.compress(EDGES.strip().encode()),
        ):
            with self.subTest(form):
                self.assertEqual(self.rows_from("graph", form), expected)

    def test_a_symmetric_matrix_is_mirrored(self) -> None:
        half = MATRIX.replace("general", "Symmetric").replace("3 3 3", "%\n  3  3  2").replace("1 2 -2\n", "")
        self.assertEqual(self.rows_from("spgemm", half), self.rows_from("spgemm", MATRIX))

    def test_bad_files_name_the_line(self) -> None:
        for content, message in (
            (EDGES + "7\n", "line 7: an edge needs two vertices"),
            (EDGES + "7 x\n", "line 7: 'x' is no vertex's number"),
            (EDGES + "7,8\n", "line 7: an edge needs two vertices, parted by spaces"),
            ("0 1 2 3\n1 2\n2 3 4\n", "as in an adjacency list"),
            ("0,1,1,0\n1,0,0,1\n1,0,0,1\n0,1,1,0\n", "a dense matrix"),
            ("0 -> 1\n1 -> 2 -> 3\n", "line 2: a line has 3 cells"),
            ("a - b\nb - c\n", "line 1: '-' is neither a number nor a name"),
            ("a b\nNew York a\n", "line 2: it has 3 cells"),
            ("source,target\n0,1\n1,2\nTotal,3\n", "line 4: 'Total' is no vertex's number"),
            ("a,b\n#c,a\n" + "a,b\n" * 100 + "b,#c\n", "line 2 was left out as a comment"),
            (MATRIX[: MATRIX.index("3 3")] + "200000000 200000000 0\n", "no entries"),
            ("# nothing\n", "it has no edges"),
            (MATRIX.replace("2 1 -2", "4 1 -2"), "line 4: '4' stands where a number from 1 to 3 should"),
            (MATRIX.replace("3 3 3", "3 3 4"), "it has 3 entries, but says 4"),
            (MATRIX.replace("3 3 3", "3000000000 3 3"), "200,000,000"),
            (MATRIX.replace("coordinate", "array"), "dense"),
        ):
            self.refused(["info", f"gen:spgemm,file:{self.write('a.txt', content)}"], "a.txt: line ", message)
        self.refused(["info", f"gen:graph,file:{self.write('a.gz', gzip.compress(EDGES.encode())[:-5])}"], "cut short")

    def test_each_form_of_one_graph_gives_that_graph(self) -> None:
        clean = FAULTS / "typed/edges-clean.txt"
        words = clean.read_text().split()
        expected = self.csv_rows(f"gen:graph,file:{clean}")
        forms = [path for path in FAULTS.glob("typed/edges-*") if path.stem != "edges-pandas-noindex"]
        self.assertEqual(len(forms), 18)
        for path in forms:
            with self.subTest(path.name):
                info = self.json("info", f"gen:graph,file:{path}")
                self.assertEqual((info["vertices"], info["edges"]), (len(set(words)), len(words) // 2))
                self.assertEqual(self.csv_rows(f"gen:graph,file:{path}"), expected)

    def test_what_was_taken_is_said_where_it_is_in_doubt(self) -> None:
        for path, note in (
            (FAULTS / "typed/edges-count-line.txt", "line 1 is taken as the counts"),
            (FAULTS / "typed/edges-pandas-noindex.csv", "line 1 is taken as an edge"),
            (FAULTS / "typed/edges-edge-id-first.csv", "200 edges between 60 vertices, in columns 2 and 3"),
            (FAULTS / "typed/edges-other-header.csv", "the first is 'v8' to 'v36', in line 2"),
            (self.write("a", "user,friend\na,b\nb,c\n"), "line 1 is taken as an edge"),
            (self.write("b", "0 5 7\n1 7 9\n2 9 5\n"), "the first column counts the rows"),
            (self.write("d", "source target\n0 1 5\n1 2 5\n2 3 5\n"), "3 edges between 4 vertices, in columns 1 and 2"),
            (self.write("e", "node1 node2\nnode2 node3\nnode3 node4\n"), "3 edges between 4 vertices"),
            (self.write("f", "Ann,Bo\nCy,Di\n1984,2001\nEve,Flo\nEve,1984\n"), "5 edges between 8 vertices"),
            (self.write("g", "a pp b\nb pp c\nc pp a\n"), "if it is a relation"),
            (self.write("h", "time,buyer,seller\n7,1,2\n9,2,3\n"), "the columns 'time' and 'buyer' are taken"),
            (self.write("c", "a,b\n#b,c\nc,a\n"), "left out, as line 2 is"),
        ):
            self.assertIn(note, " ".join(self.json("replay", f"gen:graph,file:{path}")["notes"]))

    def test_rows_without_entries_change_only_the_sizes_that_count_them(self) -> None:
        """The matrix and its square each have 8 B of offsets for a row."""
        wide = self.write("wide.mtx", MATRIX.replace("3 3 3", "200000000 200000000 3"))
        narrow = self.figures(f"gen:spgemm,file:{self.write('narrow.mtx', MATRIX)}")["peak_requested"]
        self.assertEqual(self.figures(f"gen:spgemm,file:{wide}")["peak_requested"], narrow + 2 * 8 * (200_000_000 - 3))
        self.assertEqual(self.json("info", f"gen:graph,file:{wide}")["vertices"], 200_000_000)

    def test_a_product_is_the_same_with_and_without_state_for_its_unused_vertices(self) -> None:
        """A matrix of 8 rows keeps all of them at 4 entries. The product ignores an entry that repeats."""
        sparse = MATRIX.replace("3 3 3", "8 8 3").replace("2 1 ", "7 1 ").replace("1 2 ", "1 7 ")
        repeated = sparse.replace("8 8 3", "8 8 4") + "1 1 0\n"
        self.assertEqual(self.rows_from("spgemm", sparse), self.rows_from("spgemm", repeated))
