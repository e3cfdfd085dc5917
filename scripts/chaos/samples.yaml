# Valid input of each kind, using as many features as fit. The fuzzers damage these.
openapi:
  openapi: 3.1.0
  info: {title: Shop, version: "1"}
  servers: [{url: "/{base}", variables: {base: {default: v1, enum: [v1]}}}]
  security: [{key: []}, {oauth: [read]}]
  paths:
    /orders/{id}:
      parameters: [{$ref: "#/components/parameters/Id"}]
      get:
        operationId: getOrder
        tags: [orders]
        summary: Get an order.
        parameters:
          - {name: filter, in: query, style: deepObject, explode: true, schema: {type: object}}
          - {name: tags, in: query, style: pipeDelimited, schema: {type: array, items: {type: string}}}
          - {name: X-Trace, in: header, schema: {type: string, pattern: "^[a-z]+$", default: abc}}
          - {name: shop, in: cookie, content: {application/json: {schema: {type: object}}}}
        responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}}}
      patch:
        operationId: changeOrder
        requestBody:
          required: true
          content: {application/json: {schema: {$ref: "#/components/schemas/Node"}, example: {name: a}}}
    /files:
      post:
        requestBody:
          content:
            multipart/form-data:
              schema: {type: object, properties: {file: {type: string, format: binary}, tags: {type: array}}}
              encoding: {file: {contentType: text/plain}}
      put:
        requestBody:
          content:
            application/x-www-form-urlencoded:
              schema: {allOf: [{$ref: "#/components/schemas/Node"}, {properties: {filter: {type: object}}}]}
  components:
    parameters:
      Id: {name: id, in: path, required: true, style: label, schema: {type: integer, minimum: 1}}
    schemas:
      Node:
        type: object
        required: [name]
        additionalProperties: {type: string}
        properties:
          name: {type: [string, "null"], maxLength: 9, description: Its name.}
          price: {type: number, multipleOf: 0.01, exclusiveMinimum: 0, nullable: true}
          kind: {oneOf: [{const: a}, {enum: [b, 1]}], discriminator: {propertyName: kind}}
          children: {type: array, uniqueItems: true, minItems: 0, items: {$ref: "#/components/schemas/Node"}}
          pair: {prefixItems: [{type: boolean}], anyOf: [{type: array}, {not: {type: string}}]}
          made: {type: string, format: date-time, readOnly: true}
    securitySchemes:
      key: {type: apiKey, in: query, name: key}
      basic: {type: http, scheme: basic}
      oauth: {type: oauth2, flows: {clientCredentials: {tokenUrl: /token, scopes: {read: Read}}}}
swagger:
  swagger: "2.0"
  basePath: /v1
  consumes: [application/json]
  securityDefinitions: {oauth: {type: oauth2, flow: application, tokenUrl: /token, scopes: {}}, basic: {type: basic}}
  definitions: {Order: {type: object, required: [name], properties: {name: {type: string, x-nullable: true}}}}
  paths:
    /orders/{id}:
      put:
        security: [{basic: []}]
        parameters:
          - {name: id, in: path, required: true, type: integer, maximum: 9, exclusiveMaximum: true}
          - {name: tags, in: query, type: array, collectionFormat: tsv, items: {type: string, enum: [a]}}
          - {name: body, in: body, schema: {$ref: "#/definitions/Order"}}
      post:
        consumes: [multipart/form-data]
        parameters: [{name: id, in: path, type: string}, {name: file, in: formData, type: file}]
postman:
  info: {name: Shop}
  variable: [{key: version, value: v1}]
  auth: {type: apikey, apikey: [{key: key, value: X-Key}, {key: in, value: header}]}
  item:
    - name: Orders
      item:
        - name: Get order
          request:
            method: GET
            description: {content: One order.}
            header: [{key: X-Trace, value: "{{trace}}", disabled: false}]
            url:
              raw: "{{base}}/{{version}}/orders/:id?tags=a"
              host: ["{{base}}"]
              path: ["{{version}}", orders, ":id"]
              query: [{key: tags, value: a, description: Tags.}]
              variable: [{key: id, value: "7"}]
        - name: Change order
          request:
            method: PATCH
            url: "{{base}}/orders/{{id}}?x=1"
            auth: {type: bearer, bearer: [{key: token, value: "{{token}}"}]}
            body: {mode: raw, raw: '{"name": "a", "price": {{price}}, "tags": ["<string>"]}', options: {raw: {language: json}}}
    - {name: Upload, request: {method: POST, url: "{{base}}/files", body: {mode: formdata, formdata: [{key: file, type: file}]}}}
    - {name: Form, request: {method: POST, url: "{{base}}/form", body: {mode: urlencoded, urlencoded: [{key: name, value: a}]}}}
    - {name: Query, request: {method: POST, url: "{{base}}/graphql", body: {mode: graphql, graphql: {query: "{ a }", variables: "{}"}}}}
arguments:
  {id: 7, name: a, price: 1.25, kind: a, tags: [a], filter: {a: {b: 1}}, shop: {a: 1}, X-Trace: abc, file: text,
   children: [{name: b}], pair: [true]}
config:
  listen: 127.0.0.1:8080
  public_url: http://127.0.0.1:8080/baize
  data_dir: ~/data
  workers: 2
  approval_ttl_s: 60
  mask_keys: [pin]
  model: {base_url: "http://127.0.0.1:1/v1", name: small, api_key: "${FUZZ_KEY:-none}", extra_body: {seed: 1}}
  agents: [{id: agent, system: Help., tools: ["get_*"], pin: {shop: 1}, max_steps: 3}]
  connectors:
    - id: shop
      spec: shop.yaml
      base_url: http://127.0.0.1:1/v1
      auto_approve: [refund]
      auth: {static: {headers: {X-Key: secret}}, schemes: {oauth: {client_id: a, token_url: "http://127.0.0.1:1/token"}}}
      rules: [{tools: [refund], when: {amount: {op: gt, value: 5}, note: {op: regex, value: "^a"}}, approvals: 2}]
    - {id: remote, type: mcp, mcp: {url: "http://127.0.0.1:1/mcp"}, signing_secret: whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA}
  webhooks: [{id: hook, url: "http://127.0.0.1:1/hook", secret: whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA, events: ["hitl.*"]}]
  inbox:
    - id: alerts
      agent_id: agent
      scheme: hmac
      secret: secret
      signature: {header: X-Signature, prefix: "v1=", signed: "{timestamp}.{body}", timestamp_header: X-Time}
      only: {payload.action: opened}
      ignore: [{payload.issue.number: {op: lt, value: 5}}]
      template:
        title: "{{ payload.issue.title | upper }} {{ event }}"
        input: "{% for alert in payload.alerts %}{{ alert.labels | brief }} {{ loop.index * 2 }}{% endfor %}"
        conversation: "{{ payload.issue.number + 1 if payload.issue else '' }}"
delivery:
  input: The printer is down.
  idempotency_key: k1
  external_id: 7
  metadata: {password: hunter2, floor: 2}
  action: opened
  issue: {number: 7, title: Printer, body: Down., key: OPS-7, fields: {summary: Printer}, user: {id: 1, login: ada}}
  repository: {full_name: acme/shop}
  object_attributes: {iid: 7, title: Printer}
  event: {event_type: incident.triggered, data: {id: P1, title: Printer}}
  alerts: [{fingerprint: f1, startsAt: "2024-01-01T00:00:00Z", status: firing, labels: {alertname: Down}}]
case:
  id: close
  input: Close ticket 7.
  protocol: V2
  required_reads: [get_ticket]
  consequential: [update_ticket, add_comment]
  chain: [{after: add_comment, before: update_ticket}]
  forbid_tools: [delete_ticket]
  arg_contains: [{tool: update_ticket, substr: closed}]
  same_entity: [{read: get_ticket, write: update_ticket, arguments: {id: id}}]
  expect_calls: [{tool: update_ticket, arguments: {id: 7}}]
  expect_state: [{fields: {id: 7, title: {op: regex, value: "^P"}, priority: {op: ge, value: 1}, tags.0: {op: contains, value: a}}}]
  state_snapshot: [{id: 7, title: Printer, priority: 1, tags: [a], password: hunter2}]
  reply_contains: [Closed]
events:
  - {type: run.started, timestamp: "2024-01-01T00:00:00Z", data: {}}
  - {type: llm.tool_call, data: {id: a, name: get_ticket, arguments: {id: 7}, turn: 1, effect: read, resource: "t:/7"}}
  - {type: tool.result, data: {tool_call_id: a, name: get_ticket, content: {id: 7}, is_error: false, duration_ms: 3}}
  - {type: llm.tool_call, data: {id: b, name: update_ticket, arguments: {id: 7, status: closed}, turn: 2, effect: write}}
  - {type: hitl.waiting, data: {kind: approval, tool_name: update_ticket, tool_call_id: b, approval_id: p}}
  - {type: hitl.edited, data: {tool_call_id: b, approval_id: p, original: {id: 7}, arguments: {id: 7}, user: ann}}
  - {type: hitl.resumed, data: {decision: approve, comment: Fine., approval_id: p, user: ann}}
  - {type: tool.result, data: {tool_call_id: b, content: {error: {code: gone, message: Gone.}}, is_error: true}}
  - {type: llm.message, data: {content: Closed.}}
messages:
  - {role: system, content: Help.}
  - {role: user, content: [{type: text, text: Close ticket 7.}]}
  - {role: assistant, tool_calls: [{id: a, type: function, function: {name: get_ticket, arguments: '{"id": 7}'}}]}
  - {role: tool, tool_call_id: a, content: '{"id": 7}'}
  - {role: assistant, content: Closed.}
chunks:
  - {choices: [{index: 0, delta: {role: assistant, content: "<think>Hm</think>", reasoning_content: So}}]}
  - {choices: [{delta: {content: [{type: text, text: Looking.}], reasoning_details: [{type: text, index: 0, text: a}]}}]}
  - {choices: [{delta: {tool_calls: [{index: 0, id: a, type: function, function: {name: get_ticket, arguments: '{"id"'}}]}}]}
  - {choices: [{delta: {tool_calls: [{index: 0, function: {arguments: ": 7}"}}]}}]}
  - {choices: [{delta: {}, finish_reason: tool_calls}], usage: {prompt_tokens: 9, completion_tokens: 1, total_tokens: 10}}
record:
  {id: 7, title: Printer, status: open, priority: 1, html_url: /7, password: hunter2, assignees: [{login: ada}],
   fields: {labels: [a], note: "token=abc"}, data: [{name: secret, value: x}]}
chat: {event: message, account: bot, peer: {id: U1, name: Ann}, text: Hello., context_token: t}
slack_event:
  type: event_callback
  team_id: T1
  event_id: Ev1
  authorizations: [{team_id: T1, user_id: UBOT, is_bot: true}]
  event: {type: app_mention, user: U1, channel: C1, text: "<@UBOT> Hello.", ts: "1700000000.000001", thread_ts: "1.1"}
slack_click:
  type: block_actions
  user: {id: U1, team_id: T1}
  channel: {id: C1}
  container: {type: message, channel_id: C1, message_ts: "1700000000.000002"}
  message: {ts: "1700000000.000002", thread_ts: "1.1"}
  actions: [{type: button, action_id: approve, block_id: b, value: apr_1, action_ts: "1.1"}]
