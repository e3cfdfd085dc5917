"""What the benchmark installs and downloads, once."""

import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

CLIENT = "openai[aiohttp]==3.77.0"  # Its fastest HTTP client, which every peer is given.
PEERS = {
    "langgraph": ("LangGraph 1.3.6", "langgraph==1.3.6", "langgraph-checkpoint-sqlite", "langchain-openai"),
    "agno": ("Agno 3.1.10", "agno==3.1.10", "sqlalchemy", "greenlet"),
    "openai_agents": ("OpenAI Agents SDK 0.30.0", "openai-agents==0.30.0"),
    "pydantic_ai": ("Pydantic AI 2.85.0", "pydantic-ai-slim==2.85.0"),
    "fastmcp": ("FastMCP 4.2.12", "fastmcp==4.2.12"),
}
GITHUB = "@octokit/openapi@24.0.0"


def title(peer: str) -> str:
    return PEERS[peer][0]


def python_of(peer: str, cache: Path) -> Path:
    folder, packages = _ignored(cache) / peer, [CLIENT, *PEERS[peer][1:]]
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists() or stamp.read_text() != " ".join(packages):
        print(f"Installing {title(peer)} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = ["install", "--quiet", "--quiet", "--disable-pip-version-check", *packages]
        subprocess.run([python, "-m", "pip", *install], check=True)
        stamp.write_text(" ".join(packages))
    return python


def github_description(cache: Path) -> Path:
    """GitHub's own description of its REST API (MIT licence). Fetching it needs npm."""
    file = _ignored(cache) / "api.github.com.json"
    if not file.exists():
        print(f"Downloading {GITHUB}", file=sys.stderr)
        with TemporaryDirectory() as folder:
            subprocess.run(["npm", "pack", "--silent", GITHUB], cwd=folder, check=True, stdout=sys.stderr)
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                file.write_bytes(archive.extractfile(f"package/generated/{file.name}").read())
    return file


def _ignored(cache: Path) -> Path:
    if not cache.exists():
        cache.mkdir(parents=True)
        (cache / ".gitignore").write_text("*\n")
    return cache
