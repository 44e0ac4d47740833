openapi: 3.1.0
info: {title: Files, version: "1"}
servers: [{url: "https://files.example.com"}]
paths:
  /scans:
    post:
      operationId: addScans
      summary: Add scans.
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [cover]
              properties:
                cover: {type: string, format: binary, description: The first page.}
                pages: {type: array, items: {type: string, contentMediaType: image/png}}
                tags: {type: array, items: {type: string}}
                owner: {type: object, properties: {id: {type: integer}}}
  /logo:
    get:
      operationId: getLogo
      summary: Show the logo.
      responses: {"200": {description: It., content: {image/png: {}}}}
    put:
      operationId: setLogo
      summary: Set the logo.
      requestBody: {required: true, content: {image/png: {}}}
  /notes:
    put:
      operationId: setNotes
      summary: Set the notes.
      requestBody: {required: true, content: {text/markdown: {schema: {type: string}}}}
    post:
      operationId: sendBatch
      requestBody: {content: {multipart/mixed: {}}}
