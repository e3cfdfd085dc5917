import pytest

from baize import config
from baize.errors import Invalid

MODEL = "model: {base_url: 'http://127.0.0.1:1/v1', name: m}\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, env="", encoding="utf-8"):
        (tmp_path / "baize.yaml").write_bytes(text.encode(encoding))
        (tmp_path / ".env").write_bytes(env.encode())
        return config.load(tmp_path / "baize.yaml")

    return write_and_load


def test_defaults_and_paths_start_at_the_file(load, tmp_path):
    loaded = load("model: {base_url: 'https://m.test', name: m, tls: {ca_file: ca.pem}}\nagents:\n")
    assert (loaded.public_url, loaded.database) == ("http://127.0.0.1:8080", tmp_path / "data" / "baize.db")
    assert loaded.models["default"].tls.ca_file == tmp_path / "ca.pem"


def test_variables_come_from_the_environment_then_dotenv_and_stay_text(load, monkeypatch):
    monkeypatch.setenv("A", "x: [1")
    text = MODEL + "workers: ${N}\nagents: [{id: a, system: '${A} ${B} $${C} $5'}]"
    loaded = load(text, "\ufeffB='é${A}'\r\nA=no\r\nexport N=2\r\n")
    assert (loaded.workers, loaded.agents[0].system) == (2, "x: [1 é${A} ${C} $5")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(load, encoding):
    text = (MODEL + "agents:\n  - id: a\n    system: |\n      Café\n      工单\n").replace("\n", "\r\n")
    assert load(text, encoding=encoding).agents[0].system == "Café\n工单\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL + "wokers: 2", "wokers is not a setting. The nearest is 'workers'"),
        ("model: {baseurl: x, name: m}", "model.baseurl is not a setting. The nearest is 'base_url'"),
        (MODEL + "agents: [{id: a, sytem: x}]", "agents.0.sytem is not a setting. The nearest is 'system'"),
        ("models: {big: {Name: m}}", "models.big.Name is not a setting. The nearest is 'name'"),
        (MODEL + "agents: [{id: a, system: '${UNSET_ONE}'}]", "agents.0.system: UNSET_ONE is not set"),
        (MODEL + "agents: [{id: a}, {id: a}]", "agents: the id 'a' is used twice"),
        (MODEL + "agents: [{id: a, model: big}]", "agents.a.model: choose one of default"),
        (MODEL + "listen: localhost", "listen: write HOST:PORT"),
        (MODEL + "public_url: example.com", "public_url: write a URL"),
        (MODEL + "workers: 1\nworkers: 2", "workers"),
        (MODEL + "approval_ttl_s: 1.0e+12", "approval_ttl_s"),
        (MODEL + "data_dir: ~data", "'~data' is not a path here"),
        (MODEL + 'data_dir: "D:\\0data"', "is not a path here"),
        ("workers: 1", "model: name one"),
        ("", "baize.yaml"),
        ("model: [", "line"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(Invalid, match=r"baize\.yaml") as caught:
        load(text)
    assert message in caught.value.message
