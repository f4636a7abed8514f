"""The fat binaries in the library, which no driver here can load."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.buildtree import BUILD, LIBRARY, SOURCE, configured, require_cuda

JOIN = SOURCE / "kernels/cuda/join-fatbins"
HEADER_BYTES = 16


def cubins(image):
    return [f"--image3=kind=elf,sm={sm},file={image}/sm_{sm}.cubin" for sm in (80, 90, 100, 120)]


def ptx(image):
    return [f"--image3=kind=ptx,sm={sm},file={image}/compute_{sm}.ptx" for sm in (80, 90)]


class Images(unittest.TestCase):
    def setUp(self):
        require_cuda()
        self.images = [path.parent for path in BUILD.glob("kernels/**/kernels.fatbin")]
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def pack(self, name, *arguments):
        tool = Path(*configured("CUDA_HOME"), "bin/fatbinary")
        subprocess.run([tool, "--64", f"--create={self.folder / name}", *arguments], check=True)
        return self.folder / name

    def test_joining_gives_what_the_toolkit_packs_at_once(self):
        image = BUILD / "kernels/cuda"
        parts = [self.pack(f.__name__, "--compress=false", *f(image)) for f in (cubins, ptx)]
        whole = self.pack("whole", "--compress=false", *cubins(image), *ptx(image))
        self.assertTrue(subprocess.check_output([JOIN, *parts]) == whole.read_bytes())

    def test_an_unknown_format_is_not_joined(self):
        done = subprocess.run([JOIN, LIBRARY], capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("unknown format", done.stderr)

    def test_the_library_holds_compressed_machine_code_and_plain_ptx(self):
        library = LIBRARY.read_bytes()
        self.assertGreater(len(self.images), 1)
        for image in self.images:
            code = self.pack("code", "--compress-all", "--compress-mode=speed", *cubins(image))
            text = self.pack("text", "--compress=false", *ptx(image))
            entries = b"".join(part.read_bytes()[HEADER_BYTES:] for part in (code, text))
            self.assertTrue(entries in library, image)


if __name__ == "__main__":
    unittest.main(verbosity=2)
