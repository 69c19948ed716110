import subprocess
import sys
from pathlib import Path

import pytest
from pycocoevalcap.tokenizer import ptbtokenizer


@pytest.fixture
def ptb_tokens(java):
    """pycocoevalcap's tokenizer, with a neutral line between captions so that none sees the next."""

    def tokenize(captions):
        jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
        program = ["edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
        text = "".join(caption.replace("\n", " ") + "\nzz\n" for caption in captions)
        output = subprocess.run(
            ["java", "-cp", jar, *program], input=text.encode(), capture_output=True, check=True
        )
        lines = output.stdout.decode().split("\n")[:-1:2]
        dropped = [*ptbtokenizer.PUNCTUATIONS, ""]
        return [[token for token in line.rstrip().split(" ") if token not in dropped] for line in lines]

    return tokenize


@pytest.fixture
def stand_in_java(tmp_path):
    """Writes a Python program that is run in Java's place."""

    def write(body):
        program = tmp_path / "java"
        program.write_text(f"#!{sys.executable}\nimport json, os, subprocess, sys, time\n{body}\n")
        program.chmod(0o755)
        return str(program)

    return write
