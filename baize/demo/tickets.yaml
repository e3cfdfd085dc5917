openapi: 3.0.3
info:
  title: Tickets
  version: "1"
  description: The sample ticket service of the Baize demo.
security:
  - bearer: []
paths:
  /tickets:
    get:
      operationId: list_tickets
      summary: List tickets, newest first.
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
      responses:
        "200":
          description: One page of tickets, without their descriptions.
          content:
            application/json:
              schema:
                type: object
                required: [tickets, total]
                properties:
                  tickets: {type: array, items: {$ref: "#/components/schemas/Ticket"}}
                  total: {type: integer}
    post:
      operationId: create_ticket
      summary: Open a new ticket.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [title]
              additionalProperties: false
              properties:
                title: {type: string, minLength: 1, maxLength: 200}
                description: {type: string, maxLength: 10000}
                priority: {$ref: "#/components/schemas/Priority"}
      responses:
        "201": {$ref: "#/components/responses/Ticket"}
  /tickets/{id}:
    parameters:
      - {name: id, in: path, required: true, description: The ticket's number., schema: {type: integer}}
    get:
      operationId: get_ticket
      summary: Read one ticket in full.
      responses:
        "200": {$ref: "#/components/responses/Ticket"}
        "404": {description: There is no such ticket.}
    patch:
      operationId: update_ticket_status
      summary: Set the status of a ticket.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [status]
              additionalProperties: false
              properties:
                status: {$ref: "#/components/schemas/Status"}
      responses:
        "200": {$ref: "#/components/responses/Ticket"}
        "404": {description: There is no such ticket.}
        "412": {description: The ticket has changed since the ETag in If-Match was read.}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Ticket:
      description: The ticket as it now is.
      headers:
        ETag: {schema: {type: string}}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Ticket"}
  schemas:
    Status: {type: string, enum: [open, in_progress, closed]}
    Priority: {type: string, enum: [low, normal, high]}
    Ticket:
      type: object
      required: [id, title, status, priority, html_url]
      properties:
        id: {type: integer}
        title: {type: string}
        description: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        priority: {$ref: "#/components/schemas/Priority"}
        updated_at: {type: string, format: date-time}
        html_url: {type: string, format: uri}
