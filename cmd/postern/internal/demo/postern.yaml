# The billing desk of a small business: a database, an HTTP API and a folder of
# documents, as eleven tools.
#
# Each tool is one task that a person would ask for, not one table. The read
# server serves those under `read`, and the write server those under `write`.
# `postern dev` supplies the rest: login, Redis, the audit chain and the approval pages.
version: 1

services:
  billing: # Its tools are named billing_<name>.
    description: Customers, their invoices and their payments. Amounts are whole cents.
    type: sqlite

    # A tool can use only the credential that it names. On PostgreSQL these are
    # two logins, as {dsn: {env: NAME}}, and the reader is proved unable to write.
    credentials:
      reader: {dsn: billing.db}
      clerk: {dsn: billing.db}
    defaults:
      read: {credential: reader}
      # The budget stops a model that has gone astray. It is for each tool and caller.
      write: {credential: clerk, destructive: false, budget: [{calls: 200, per: 24h}]}

    read:
      find_overdue_invoices:
        # These three lines are what the model chooses a tool by.
        does: List unpaid invoices that are past their due date, the longest overdue first.
        use_when: The user asks who owes money, or who pays late.
        not_for: One invoice whose id you know; use billing_get_invoice.
        args:
          days_past_due:
            type: integer
            minimum: 1
            default: 1
            description: "At least this many days late: 1 for any, 30 for serious."
          customer_id:
            type: string
            optional: true
            description: Only this customer's, by the id from billing_find_customer.
        # Arguments reach SQL as bound parameters, never as text.
        sql: |
          SELECT id, customer, due_cents, days_late
          FROM invoice_balances
          WHERE status = 'open' AND days_late >= :days_past_due
            AND (:customer_id IS NULL OR customer_id = :customer_id)
          ORDER BY days_late DESC, id
        # One page, with the count and the sum of all: the model need not add up.
        returns:
          kind: list
          limit: {default: 10, max: 50}
          sums: [due_cents]
          more: Raise days_past_due, or name a customer_id.

      get_invoice:
        does: Show one invoice, with what has been paid and what is still due.
        use_when: The user names an invoice, or you are about to record a payment.
        not_for: Searching; use billing_find_overdue_invoices.
        args:
          invoice_id: &invoice_id
            type: string
            pattern: ^inv_[0-9]+$
            description: An invoice's id, such as inv_1007.
        sql: |
          SELECT id, customer, customer_id, description, status, due_on, days_late,
                 amount_cents, paid_cents, due_cents
          FROM invoice_balances
          WHERE id = :invoice_id
        # An error says what to do next.
        if_none: &no_invoice There is no invoice ${args.invoice_id}. Get an id from billing_find_overdue_invoices.
        returns: {kind: one}

      find_customer:
        does: Find customers by name, with what each one owes.
        use_when: The user names a company, and you need its id, address or balance.
        not_for: The invoices behind a balance; use billing_find_overdue_invoices.
        args:
          name: &company_name
            type: string
            minLength: 2
            maxLength: 100
            description: Any part of the company's name, in any case.
        sql: |
          SELECT id, name, email, due_cents
          FROM customer_balances
          WHERE instr(lower(name), lower(:name)) > 0
          ORDER BY name
        returns:
          kind: list
          more: Give more of the name.

      verify_customer:
        does: Check who a customer is, and get the proof that their payments and refunds need.
        use_when: A customer asks about their own payments, and has given their email and PIN.
        not_for: Looking a company up; use billing_find_customer.
        args:
          email: {type: string, maxLength: 200, description: The email on the account.}
          pin:
            type: string
            pattern: ^[0-9]{6}$
            sensitive: true # Masked in logs.
            description: The six-digit support PIN, as the customer gave it. Never guess.
        sql: SELECT id, name FROM customers WHERE email = lower(:email) AND pin = :pin
        if_none: That email and PIN match no account. Ask the customer for them again.
        returns: {kind: one, fields: [name]}
        # The result gains a `proof`, which carries the id where the model cannot change it.
        proves: {name: identity, values: {customer_id: steps.last.row.id}}
        rate_limit: {calls: 10, per: 1h, by: args.email}

      list_payments:
        does: List the verified customer's payments, newest first, with what has been refunded.
        use_when: A customer asks what they have paid, or you are about to refund them.
        not_for: What is still owed; use billing_find_overdue_invoices.
        # No argument names the customer. The proof chooses the rows.
        requires: identity
        about: {customer: proof.customer_id}
        bind: {customer: proof.customer_id}
        sql: |
          SELECT id AS payment_id, invoice_id, paid_on, amount_cents, refunded_cents
          FROM payment_balances
          WHERE customer_id = :customer
          ORDER BY paid_on DESC, id DESC
        returns: {kind: list, sums: [amount_cents]}

    # Nothing here deals with retries. Postern runs each write at most once,
    # and records it in the audit chain before it starts.
    write:
      record_payment:
        does: Record a payment, whole or partial, against one open invoice.
        use_when: The user says that money has arrived.
        not_for: Billing a customer; use billing_draft_invoice.
        args:
          invoice_id: *invoice_id
          amount_cents: &amount_cents
            type: integer
            minimum: 1
            maximum: 100000000
            description: "Whole cents: 1250 for 12.50."
          reference:
            type: string
            maxLength: 40
            optional: true
            description: The bank's reference for the transfer, if the user has it.
        # From the verified token, so the model cannot claim to be someone else.
        bind: {clerk: caller.subject}
        # The steps are one transaction, which any refusal rolls back.
        steps:
          - id: invoice
            sql: SELECT status, due_cents FROM invoice_balances WHERE id = :invoice_id
            if_none: *no_invoice
          - fail_if: steps.invoice.row.status != "open"
            message: That invoice's status is ${steps.invoice.row.status}, so it takes no payment. Tell the user.
          - fail_if: args.amount_cents > steps.invoice.row.due_cents
            message: Only ${steps.invoice.row.due_cents} cents are due, so nothing was recorded. Check the amount with the user.
          - sql: |
              INSERT INTO payments (invoice_id, amount_cents, reference, recorded_by)
              VALUES (:invoice_id, :amount_cents, :reference, :clerk)
              RETURNING id AS payment_id

      draft_invoice:
        does: Draft an invoice for a person to review. Nothing is sent to the customer.
        use_when: The user wants to bill a customer.
        not_for: Money that has arrived; use billing_record_payment.
        args:
          customer_id:
            type: string
            description: The id from billing_find_customer.
          description:
            type: string
            minLength: 3
            maxLength: 200
            description: What the invoice is for, as the customer will read it.
          amount_cents: *amount_cents
          due_in_days:
            type: integer
            minimum: 0
            maximum: 90
            default: 30
            description: Days from today until it is due.
        about: {customer: args.customer_id}
        steps:
          - sql: SELECT id FROM customers WHERE id = :customer_id
            if_none: There is no customer ${args.customer_id}. Get an id from billing_find_customer.
          - sql: |
              INSERT INTO invoices (customer_id, description, amount_cents, due_on, draft)
              VALUES (:customer_id, :description, :amount_cents, date('now', :due_in_days || ' days'), 1)
              RETURNING id AS invoice_id, due_on

      refund_payment:
        does: Refund all or part of one of the verified customer's payments.
        use_when: A customer is owed money back.
        not_for: Money that has arrived; use billing_record_payment.
        destructive: true
        args:
          payment_id: {type: integer, description: The id from billing_list_payments.}
          amount_cents: *amount_cents
          reason: {type: string, minLength: 3, maxLength: 200, description: "Why, for whoever approves it."}
        requires: identity
        # Each record of the call names the customer, to be searched for or erased.
        about: {customer: proof.customer_id}
        bind: {customer: proof.customer_id, clerk: caller.subject}
        locks: ["payment:${args.payment_id}"]
        # What the rules judge and the approver sees. If it changes, they judge again.
        preview:
          sql: |
            SELECT customer, invoice_id, paid_on, amount_cents AS paid_cents, refunded_cents
            FROM payment_balances
            WHERE id = :payment_id AND customer_id = :customer
          if_none: This customer has no payment ${args.payment_id}. Get an id from billing_list_payments.
        allow:
          - if: preview.refunded_cents + args.amount_cents <= preview.paid_cents
            else: That is more than is left of the payment. Check it with billing_list_payments.
        budget:
          - {sum: args.amount_cents, max: 1000000, per: 24h, by: proof.customer_id}
          - {sum: args.amount_cents, max: 2000000, per: 24h, by: all}
        approval:
          # Earlier refunds count, so a large one cannot pass as several small ones.
          when: preview.refunded_cents + args.amount_cents > 10000
          by: '"finance" in approver.groups'
          summary: Refund ${"%.2f".format([args.amount_cents / 100.0])} USD to ${preview.customer}
          expires: 1h
        sql: |
          INSERT INTO refunds (payment_id, amount_cents, reason, refunded_by)
          VALUES (:payment_id, :amount_cents, :reason, :clerk)
          RETURNING id AS refund_id

    # A person picks a prompt. It needs the scopes of the read tools that it names.
    prompts:
      chase_invoice:
        description: Draft a reminder for a late invoice.
        args:
          invoice_id: {description: "The invoice, such as inv_1007."}
        text: >
          Look up ${args.invoice_id} with billing_get_invoice, check for open tickets with
          helpdesk_find_customer, and draft a reminder as handbook_read_policy says.

  helpdesk:
    description: Customers' support plans and tickets.
    type: http
    # `postern demo` runs this API and writes these three files. Under `postern dev`
    # it is down, and its tools alone answer `unavailable`.
    url: {file: postern.yaml.state/helpdesk-url}
    credentials:
      viewer: {bearer: {file: postern.yaml.state/helpdesk-token}}
      agent: {bearer: {file: postern.yaml.state/helpdesk-agent-token}}
    read:
      find_customer: # Billing has one too. This is helpdesk_find_customer.
        does: Find customers by name, with each one's support plan and open tickets.
        use_when: You are about to contact a customer, or the user asks about their support.
        not_for: What a customer owes; use billing_find_customer.
        credential: viewer
        args:
          name: *company_name
        http: {method: GET, path: /organizations, query: {q: "${args.name}"}}
        # Only these fields reach the model, and not the API's notes for staff.
        returns:
          kind: list
          at: steps.last.body.organizations
          fields: {name: item.display_name, plan: item.plan, open_tickets: item.open_ticket_count}
    write:
      dispute_invoice:
        does: Mark an invoice as disputed, and open a helpdesk ticket to look into it.
        use_when: A customer says that a bill is wrong.
        not_for: Giving money back; use billing_refund_payment.
        destructive: false
        args:
          invoice_id: *invoice_id
          complaint: {type: string, minLength: 3, maxLength: 200, description: What the customer says is wrong.}
        budget: [{calls: 50, per: 24h}]
        locks: ["invoice:${args.invoice_id}"]
        # Two effects: a transaction, and then a request. If the helpdesk
        # refuses the ticket, Postern runs the `undo`.
        steps:
          - id: invoice
            service: billing
            credential: clerk
            sql: SELECT customer FROM invoice_balances WHERE id = :invoice_id
            if_none: *no_invoice
          - id: dispute
            service: billing
            credential: clerk
            sql: INSERT INTO disputes (invoice_id, complaint) VALUES (:invoice_id, :complaint) RETURNING id
            undo:
              bind: {dispute_id: steps.dispute.row.id}
              sql: DELETE FROM disputes WHERE id = :dispute_id
          - id: ticket
            credential: agent
            http:
              method: POST
              path: /tickets
              json: {organization: "${steps.invoice.row.customer}", subject: "${args.invoice_id}: ${args.complaint}"}
        errors:
          - {status: 409, message: The helpdesk takes no more tickets for this customer. Tell the user.}
        returns:
          fields: {dispute_id: steps.dispute.row.id, ticket: steps.ticket.body.number}
        waive: {needed-value: Each value comes from a column that is never null.}

  handbook:
    description: The company's policies.
    type: files
    credentials:
      shelf: {root: policies} # Nothing outside this folder can be opened.
    read:
      read_policy:
        does: Summarize the policy on late payments and list its sections, or show one section.
        use_when: You are about to remind a customer, offer a plan or add a fee.
        not_for: Who is late; use billing_find_overdue_invoices.
        credential: shelf
        file: late-payments.md
        returns: {kind: document}
    # A person attaches a resource. It is a view of a tool, here handbook://late_payments.
    resources:
      late_payments: {description: The whole policy on late payments., tool: read_policy}
