# What documents in the field get wrong, or say in a less usual way.
openapi: 3.2.0
$self: https://docs.example.com/quirks.yaml
info: {title: Quirks, version: "1", version: "2"}
paths:
  /orders:
    get:
      operationId: linked
      parameters: [{name: after, in: query, schema: {type: integer}}]
      responses:
        "200": {content: {application/json: {schema: {properties: {results: {type: array}, next: {type: string}}}}}}
  /since:
    get:
      operationId: since
      parameters: [{name: since_id, in: query, schema: {type: integer}}]
      responses: {"200": {$ref: "#/components/responses/List"}}
  /from-zero:
    get:
      operationId: fromZero
      parameters:
        - {name: page, in: query, description: The first page is 0., schema: {type: integer}}
        - {name: per_page, in: query, schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/List"}}
  /from-one:
    get:
      operationId: fromOne
      parameters:
        - {name: page, in: query, description: Pages are counted from 1., schema: {type: integer, default: 0}}
        - {name: per_page, in: query, schema: {type: integer}}
      responses: {"200": {$ref: "#/components/responses/List"}}
  /tasks:
    patch:
      operationId: clear
      requestBody:
        content:
          application/json:
            schema:
              properties:
                plain: {type: string, enum: [low, high], nullable: true}
                named: {$ref: "#/components/schemas/NullableLevel"}
                beside: {$ref: "#/components/schemas/Level", nullable: true}
                wrapped: {allOf: [{$ref: "#/components/schemas/Level"}], nullable: true}
                chosen: {oneOf: [{$ref: "#/components/schemas/Level"}, {type: integer}], nullable: true}
                twice: {oneOf: [{type: string, nullable: true}, {type: integer, nullable: true}]}
                typed: {type: [string, "null"], enum: [low, high]}
                listed: {type: string, enum: [low, null]}
                fixed: {type: string, const: low, x-nullable: true}
                inner: {type: object, properties: {level: {$ref: "#/components/schemas/NullableLevel"}}}
  /pets:
    post:
      operationId: addPet
      requestBody: {required: true, content: {application/json: {$ref: "#/components/mediaTypes/Pet"}}}
    put:
      operationId: addPets
      requestBody:
        content: {application/json: {schema: {properties: {pets: {type: array, items: {$ref: "#/components/schemas/Pet"}}}}}}
  /shapes:
    post:
      operationId: addShape
      requestBody: {required: true, content: {application/json: {schema: {$ref: "https://docs.example.com/quirks.yaml#/components/schemas/Shape"}}}}
  /messages:
    get:
      operationId: messages
      parameters:
        - {name: Sent<, in: query, schema: {type: string}}
        - {name: Sent>, in: query, schema: {type: string}}
        - {name: Sent, in: query, schema: {type: string}}
        - {name: a.b, in: query, schema: {type: string}}
        - {name: a_b, in: query, schema: {type: string}}
  /users/:id/files/<int:file>/{version:[0-9]+}:open:
    get:
      operationId: routed
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: file, in: path, required: true, schema: {type: integer}}
        - {name: version, in: path, required: true, schema: {type: integer}}
  /users/%s:
    get:
      operationId: unplaced
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
  /impossible:
    post:
      operationId: impossible
      requestBody:
        content:
          application/json:
            schema:
              required: [level, count, owner]
              properties:
                level: {type: string, enum: [1, 2]}
                count: {type: integer, minimum: 10, maximum: 1}
                owner: {oneOf: [{properties: {id: {type: integer}}}, {properties: {name: {type: string}}}]}
  /secret:
    get:
      operationId: secret
      parameters:
        - {name: X-Auth-Token, in: header, required: true, schema: {type: string}}
        - {name: X-Client-Secret, in: header, required: true, schema: {type: string}}
        - {name: X-Sync-Token, in: header, schema: {type: string}}
  /search:
    get:
      operationId: search
      parameters:
        - name: terms
          in: querystring
          content: {application/x-www-form-urlencoded: {schema: {properties: {q: {type: string}, year: {type: integer}}}}}
    query: {operationId: byQuery}
    additionalOperations: {PURGE: {operationId: purge}}
  /refused/{status}:
    parameters: [{name: status, in: path, required: true, schema: {type: integer}}]
    get: {operationId: readRefused}
    post:
      operationId: writeRefused
      responses: {"422": {content: {application/json: {schema: {properties: {message: {type: string}}}}}}}
    put:
      operationId: oddlyRefused
      responses:
        "422": {content: {application/json: {schema: {properties: {complaint: {type: string}, stack: {type: string}}}}}}
components:
  responses:
    List: {content: {application/json: {schema: {type: array}}}}
  mediaTypes:
    Pet: {schema: {$ref: "#/components/schemas/Pet"}}
  schemas:
    Level: {type: string, enum: [low, high]}
    NullableLevel: {type: string, enum: [low, high], nullable: true}
    Pet:
      type: object
      required: [kind]
      properties: {kind: {type: string}, name: {type: string}}
      discriminator: {propertyName: kind, mapping: {cat: Cat}}
    Cat:
      allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {lives: {type: integer}}}]
    Dog:
      allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {pack: {type: integer}}}]
    Puppy:
      allOf: [{$ref: "#/components/schemas/Dog"}, {properties: {weeks: {type: integer}}}]
    Shape:
      properties: {kind: {type: string}}
      oneOf: [{$ref: "#/components/schemas/Circle"}, {$ref: "#/components/schemas/Square"}]
      discriminator: {propertyName: kind}
    Circle:
      allOf: [{$ref: "#/components/schemas/Shape"}, {properties: {radius: {type: integer}}}]
    Square:
      allOf: [{$ref: "#/components/schemas/Shape"}, {properties: {side: {type: integer}}}]
