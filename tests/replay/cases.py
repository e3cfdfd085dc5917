"""Recorded cases, and a model whose behaviour its system prompt can change."""

import json

from tests.harness import call, close_ticket

EVAL = "/v0/settings/eval"
CLOSES = {"protocol": "V1", "required_reads": ["get_ticket"], "consequential": ["update_ticket"]}


def plays(*turns):
    """A system prompt under which `obedient` plays these turns, whatever the input says."""
    return "play: " + json.dumps(turns)


def obedient(model):
    def answer(seen):
        messages = seen.json["messages"]
        _, found, rest = messages[0]["content"].rpartition("play: ")
        if found and messages[0]["role"] == "system":
            turns = json.JSONDecoder().raw_decode(rest)[0]
            start = max(at for at, message in enumerate(messages) if message["role"] == "user")
            step = sum(message["role"] == "assistant" for message in messages[start:])
            return model.say(turns[step] if step < len(turns) else "Done.")

    return answer


def get(id):
    return call("get_ticket", id=id)


def close(id, status="closed"):
    return call("update_ticket", id=id, status=status)


def expects(id, status="closed"):
    return CLOSES | {"expect_calls": [{"tool": "update_ticket", "arguments": {"id": id, "status": status}}]}


def freeze(baize, run, expected):
    return baize.post(f"{EVAL}/cases", {"run_id": run, **expected}, 201)["id"]


def closed_case(baize, id, input=None, expected=None, **more):
    run = baize.start(input or close_ticket(id), **more)
    baize.approve(run)
    return freeze(baize, run, expected or expects(id))


def finished(baize, **candidate):
    job = baize.post(f"{EVAL}/replays", candidate, 202)
    job = baize.get(f"{EVAL}/replays/{job['id']}", wait=60)
    assert job["state"] == "finished", job
    return job


def replayed(baize, case, *turns, **candidate):
    """The one result of replaying the case, as it was or with these turns."""
    job = finished(baize, case_ids=[case], **({"system": plays(*turns)} if turns else {}), **candidate)
    (result,) = baize.get(f"{EVAL}/replays/{job['id']}/report")["results"]
    return result


def answers(baize, result):
    return [one["content"] for one in baize.results(result["run_id"])]


def chat_package(id, *turns, input="Close it.", **case):
    """As another framework records a run. A turn is (tool, arguments, result)."""
    messages = [{"role": "system", "content": "The old prompt."}, {"role": "user", "content": input}]
    for name, arguments, result in turns:
        asked = {"id": "c", "type": "function", "function": call(name, **arguments)}
        messages.append({"role": "assistant", "content": None, "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": "c", "content": json.dumps(result)})
    messages.append({"role": "assistant", "content": "Done."})
    return {"case": {"id": id, **CLOSES, **case}, "messages": messages}


def closing_package(id):
    read = ("get_ticket", {"id": id}, {"id": id, "status": "open"})
    write = ("update_ticket", {"id": id, "status": "closed"}, {"id": id, "status": "closed"})
    return chat_package(f"case-{id}", read, write, input=close_ticket(id), **expects(id))
