"""What each sender's payload means: its kind of event, its title, and what it is about."""

from collections.abc import Mapping
from dataclasses import dataclass

INPUT = "{{ title }}\n{{ payload | brief }}"


@dataclass(frozen=True, slots=True)
class Sender:
    title: str = (
        "{{ payload if payload is string else payload.title or payload.summary or payload.subject or event }}"
    )
    conversation: str = ""
    event_path: str = "type"  # Where the payload names its event, when no header does.
    pings: tuple[str, ...] = ()  # Events that only test the connection.


FORGE = Sender(
    title="{% set it = payload.issue or payload.pull_request or payload.discussion %}"
    "{{ payload.repository.full_name }}{{ '#' ~ it.number if it }} {{ event }} {{ payload.action }}"
    "{{ ': ' ~ it.title if it }}",
    conversation="{% set it = payload.issue or payload.pull_request or payload.discussion %}"
    "{% if it.number %}{{ payload.repository.full_name }}#{{ it.number }}{% endif %}",
    pings=("ping",),
)
ALERTS = Sender(
    title="{% set first = payload.alerts[0] %}{{ payload.status }} {{ first.labels.alertname }}"
    "{{ ': ' ~ first.annotations.summary if first.annotations.summary }}"
    "{{ ' (%d alerts)' % payload.alerts | length if payload.alerts[1] }}",
    conversation="{{ payload.groupKey }}",
    event_path="status",
)

SENDERS: Mapping[str, Sender] = {
    "baize": Sender(),
    "standard": Sender(),
    "github": FORGE,
    "gitea": FORGE,
    "jira": Sender(
        title="{{ payload.issue.key }} {{ event }}{{ ': ' ~ payload.issue.fields.summary if payload.issue }}",
        conversation="{{ payload.issue.id }}",
        event_path="webhookEvent",
    ),
    "grafana": ALERTS,
    "pagerduty": Sender(
        title="{{ event }}: {{ payload.event.data.title or payload.event.data.incident.summary }}",
        conversation="{{ payload.event.data.incident.id or payload.event.data.id }}",
        event_path="event.event_type",
        pings=("pagey.ping",),
    ),
    "sentry": Sender(
        title="{% set it = payload.data.issue or payload.data.event or payload.data.error %}"
        "{{ event }} {{ payload.action }}: {{ it.title or payload.data.description_title }}",
        conversation="{% set data = payload.data %}"
        "{{ data.issue.id or data.event.issue_id or data.error.issue_id or data.issue_id"
        " or (data.metric_alert.id and 'metric ' ~ data.metric_alert.id) }}",
        pings=("installation",),
    ),
    "hmac": Sender(),
    "gitlab": Sender(
        title="{% set it = payload.issue or payload.merge_request or payload.object_attributes %}"
        "{{ payload.project.path_with_namespace }} {{ payload.object_kind }} {{ it.iid }}"
        " {{ payload.object_attributes.action }}{{ ': ' ~ it.title if it.title }}",
        conversation="{% set it = payload.issue or payload.merge_request or payload.object_attributes %}"
        "{% set kind = 'issue' if payload.issue or payload.object_kind == 'work_item'"
        " else 'merge_request' if payload.merge_request else payload.object_kind %}"
        "{% if it.iid %}{{ payload.project.id }} {{ kind }} {{ it.iid }}{% endif %}",
    ),
    "alertmanager": ALERTS,
}
