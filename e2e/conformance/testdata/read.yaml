# The suite asks for its fixtures by name. The service's name gives them their prefix.
services:
  test:
    description: The fixtures of the MCP conformance suite.
    type: mcp
    url: {env: UPSTREAM_URL}
    credentials:
      anyone: {none: true}
    defaults:
      read: {credential: anyone, returns: {kind: raw}}
    read:
      simple_text: {does: Give a text., mcp: {tool: text}}
      image_content: {does: Give a picture., mcp: {tool: image}}
      audio_content: {does: Give a sound., mcp: {tool: audio}}
      embedded_resource: {does: Give a resource., mcp: {tool: resource}}
      multiple_content_types: {does: "Give a text, a picture and a resource.", mcp: {tool: mixed}}
      error_handling: {does: Fail., mcp: {tool: error}}
      tool_with_progress: {does: Take a while., mcp: {tool: slow}, timeout: 1m}
      # The upstream tries to reach the client, and Postern must let nothing of that through.
      streaming_elicitation: {does: Ask for input., mcp: {tool: asks}}
      logging_tool: {does: Log., mcp: {tool: logs}}
      data:
        does: Give the data of one id.
        args:
          id: {type: string, description: Any id.}
        mcp: {tool: echo, args: "${args}"}
        returns: {kind: one}
      page: {does: Give a page of text., mcp: {tool: text}, returns: {kind: text}}
    resources:
      text: {description: A text., tool: page, uri: "test://static-text"}
      example: {description: A text to attach., tool: page, uri: "test://example-resource"}
      binary: {description: A picture., tool: image_content, uri: "test://static-binary"}
      template: {description: The data of one id., tool: data, uri: "test://template/{id}/data"}
    prompts:
      simple_prompt: {description: A prompt., text: This is a simple prompt.}
      prompt_with_arguments:
        description: A prompt with arguments.
        args: {arg1: {description: The first.}, arg2: {description: The second.}}
        text: The arguments are ${args.arg1} and ${args.arg2}.
      prompt_with_embedded_resource:
        description: A prompt about a resource.
        args: {resourceUri: {description: Which resource.}}
        attach: ["${args.resourceUri}"]
        text: Sum up the resource.
      prompt_with_image:
        description: A prompt about a picture.
        attach: ["test://static-binary"]
        text: Describe the picture.
