openapi: 3.0.3
info: {title: Tickets, version: "1"}
paths:
  /tickets:
    get:
      operationId: list_tickets
      summary: List tickets.
      parameters: [{name: queue, in: query, schema: {type: string}}]
      responses: &ok {"200": {description: OK}}
    post:
      operationId: create_ticket
      summary: Open a ticket.
      requestBody: &fields
        content:
          application/json:
            schema:
              type: object
              properties:
                title: {type: string}
                status: {type: string, enum: [open, pending, closed]}
                priority: {type: integer}
                queue: {type: string}
                assignees: {type: array, items: {type: string}}
                password: {type: string}
      responses: *ok
  /tickets/{id}:
    parameters: &id [{name: id, in: path, required: true, schema: {type: integer}}]
    get: {operationId: get_ticket, summary: Get one ticket., responses: *ok}
    patch: {operationId: update_ticket, summary: Change a ticket., requestBody: *fields, responses: *ok}
    delete: {operationId: delete_ticket, summary: Delete a ticket., responses: *ok}
  /tickets/{id}/comments:
    parameters: *id
    post:
      operationId: add_comment
      summary: Comment on a ticket.
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [title], properties: {title: {type: string}}}
      responses: *ok
  /refunds:
    post:
      operationId: refund
      summary: Refund a customer.
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {amount: {}, customer: {type: string}}}
      responses: *ok
