import io
import zipfile


def skill_text(name="triage", body="Read before you write.", tools="[get_ticket]"):
    return f"---\nname: {name}\ndescription: Sorts tickets.\ntools: {tools}\n---\n\n{body}\n"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def upload(client, content, name="SKILL.md", expect=200):
    return client.request("POST", "/v0/skills", files={"file": (name, content)}, expect=expect).json()
