import re
from contextlib import ExitStack

import pytest
import yaml

from baize import config, service
from baize.errors import Invalid
from tests.harness import Baize, usual_config
from tests.inbox.sending import channel, send


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"secret": ""}, "inbox.0.secret: it is empty"),
        ({"secret": " "}, "inbox.0.secret: it is empty"),
        ({"secret": None}, "inbox.0.secret: it is empty"),
        ({"scheme": "githb"}, "choose one of baize, standard, github"),
        ({"scheme": "standard", "secret": "not base64!"}, "whsec_"),
        ({"scheme": "hmac"}, "name the header"),
        ({"signature": {"header": "X-A"}}, "the scheme baize is fixed"),
        ({"scheme": "hmac", "signature": {"header": "X-A", "signed": "{id}"}}, "write {body} once"),
        ({"scheme": "hmac", "signature": {"header": "X-A", "signed": "{timestamp}{body}"}}, "go together"),
        ({"only": {"action": "opened"}}, "as in payload.action"),
        ({"ignore": {}}, "needs a condition"),
        ({"template": {"title": "{{ payload.a "}}, "inbox.a.template.title: line 1"),
        ({"template": {"title": "{{ payload | nope }}"}}, "No filter named 'nope'"),
        ({"template": {"input": "{{ issue.title }}"}}, "Did you mean `payload.issue`"),
        ({"template": {"title": "{{ " + "[" * 300 + " }}"}}, "title: it nests too deeply"),
        ({"template": {"title": "{% for a in event %}" * 25 + "{% endfor %}" * 25}}, "it nests too deeply"),
        ({"template": {"title": "{{ " + "9" * 5000 + " }}"}}, "a number that is too long"),
        ({"secrte": "x"}, "The nearest is 'secret'"),
    ],
)
def test_a_channel_that_cannot_work_is_refused_with_the_cause(tmp_path, model, tickets, change, said):
    file = tmp_path / "baize.yaml"
    file.write_text(yaml.safe_dump(usual_config(model, tickets, inbox=[channel("a") | change])))
    with pytest.raises(Invalid, match=re.escape(said)), ExitStack() as cleanup:
        service.build(config.load(file), cleanup)


def test_an_unknown_agent_stops_the_start_but_one_made_through_the_api_is_known(tmp_path, model, tickets):
    with Baize(tmp_path, usual_config(model, tickets)) as baize:
        baize.put("/v0/agents/made", {"system": "Hello."})
        baize.config["inbox"] = [channel("a", agent_id="made")]
        baize.wait(send(baize.restart(), "a", {"input": "hi"})["run_id"], "succeeded")
    baize.file.write_text(yaml.safe_dump(baize.config | {"inbox": [channel("a", agent_id="typo")]}))
    done = baize.cli("serve")
    assert done.returncode != 0
    assert "inbox.a.agent_id: there is no agent 'typo'" in done.stderr
    assert "Traceback" not in done.stderr
