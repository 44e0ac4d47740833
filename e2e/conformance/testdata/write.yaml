# The suite asks for its fixtures by name. A task is a write that waits for approval.
services:
  test:
    description: The fixtures of the MCP conformance suite.
    type: sqlite
    credentials:
      writer: {dsn: {env: WRITER_DSN}}
    defaults:
      write: {credential: writer, scope: "test:write", duplicates: false, timeout: 1m}
    write:
      simple_text: {does: Give a text., sql: &done INSERT INTO effects VALUES ('done')}
      error_handling: {does: Fail., sql: &fails INSERT INTO effects VALUES (NULL)}
      greet:
        name: greet
        does: Greet someone at once.
        args: {name: {type: string, description: Whom.}}
        sql: INSERT INTO effects VALUES (:name) RETURNING label
      slow_compute:
        name: slow_compute
        does: Wait for approval.
        args:
          seconds: {type: integer, description: "With 60, nobody decides."}
          label: {type: string, description: Any text.}
        approval: &approval {by: '"finance" in approver.groups'}
        sql: INSERT INTO effects VALUES (:label || :seconds) RETURNING label
      failing_job: {name: failing_job, does: Fail once approved., approval: *approval, sql: *fails}
      protocol_error_job: {name: protocol_error_job, does: Fail once approved., approval: *approval, sql: *fails}
      confirm_delete:
        name: confirm_delete
        does: Wait for approval.
        args: {filename: {type: string, description: Any text.}}
        approval: *approval
        sql: INSERT INTO effects VALUES (:filename)
      # An input request is a question of `confirm: user`.
      input_required_result_elicitation: &asks {does: Ask the user first., confirm: user, sql: *done}
      input_required_result_request_state: *asks
      input_required_result_tampered_state: *asks
      input_required_result_capabilities: *asks
      missing_capability: *asks
      tool_with_task: {<<: *asks, approval: *approval}
  upstream:
    type: mcp
    url: {env: UPSTREAM_URL}
    credentials:
      anyone: {none: true}
    defaults:
      write: {credential: anyone, scope: "test:write", duplicates: false, timeout: 1m}
    write:
      slow: {name: test_tool_with_progress, does: Take a while., mcp: {tool: slow}}
      asks: {name: test_streaming_elicitation, does: Ask for input., mcp: {tool: asks}}
      logs: {name: test_logging_tool, does: Log., mcp: {tool: logs}}
