"""Compares the API reference with the text of the headers."""

import re
import shutil
import sys
import unittest

import api_reference

# Parts of a header whose comments are not public.
HIDDEN = re.compile(
    r"^namespace [\w:]*detail \{\n(?:[^\n]*\n\}$|.*?^\}  // namespace[^\n]*)"
    r"|^( *) (private|protected):$.*?^\1\};"
    r"|^(?:///[^\n]*\n)*template <[^{;]*?struct [\w:]+<[^{;]*\{(?:\};|.*?^\};)",
    re.MULTILINE | re.DOTALL,
)


def words_of(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


class ReferenceTest(unittest.TestCase):
    headers: list[api_reference.Header]
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        cls.headers = api_reference.read()

    def test_every_public_comment_is_shown_whole(self) -> None:
        shown = {
            header.path: words_of(
                " ".join(note.text for note in header.notes)
                + " ".join(f" {entry.comment} {entry.code}" for entry in header.entries)
            )
            for header in self.headers
        }
        comments = [
            (file.as_posix().rpartition("include/tendril/")[2], words_of(comment))
            for pattern in ("include/**/*.hpp", "*/include/**/*.hpp")
            for file in api_reference.ROOT.glob(pattern)
            if "detail" not in file.relative_to(api_reference.ROOT).parts
            for comment in re.findall(r"(?:^ */// .*\n)+", HIDDEN.sub("", file.read_text()), re.M)
        ]
        self.assertGreater(len(comments), 500)
        self.assertEqual([c for c in comments if c[1] not in shown.get(c[0], "")], [])

    def test_neighbours_without_a_comment_share_an_entry(self) -> None:
        header = next(each for each in self.headers if each.path == "ops/reduction.hpp")
        self.assertEqual(header.entries[0].names, ["sum", "prod"])
        self.assertEqual(
            header.entries[1].code,
            "Tensor mean(const Tensor& x, const Axes& axes = none, KeepDims keep = {});",
        )

    def test_a_type_without_a_comment_names_the_calls_that_use_it(self) -> None:
        comments = {entry.names[0]: entry.comment for h in self.headers for entry in h.entries}
        self.assertEqual(comments["Tolerance"], "Used by `isclose`, `allclose`.")
        self.assertEqual(comments["nn::LinearOptions"], "Used by `nn::Linear`.")

    def test_nothing_in_detail_is_listed(self) -> None:
        names = [name for h in self.headers for entry in h.entries for name in entry.names]
        self.assertIn("nn::Linear", names)
        self.assertEqual([name for name in names if re.match(r"(\w+::)*detail::", name)], [])


if __name__ == "__main__":
    if not shutil.which("doxygen"):
        sys.exit("Doxygen is not installed")
    unittest.main()
