kind: authService
name: provider
type: generic
mcpEnabled: true
authorizationServer: ${ISSUER}
audience: ${AUDIENCE}
scopesRequired: ["billing:read"]
---
kind: source
name: billing
type: postgres
host: 127.0.0.1
port: "${DB_PORT}"
database: ${DB_NAME}
user: ${DB_NAME}_writer
password: unused
# As many connections as Postern's pool has.
queryParams: {sslmode: disable, pool_max_conns: "16"}
---
kind: source
name: archive
type: http
baseUrl: ${API_URL}
headers:
  Authorization: Bearer ${API_TOKEN}
allowedIpRanges: [127.0.0.1]
---
kind: tool
name: billing_get_invoice
type: postgres-sql
source: billing
description: Show one invoice.
parameters:
  - {name: id, type: integer, description: The invoice's number.}
statement: SELECT id, customer_id, customer, status, total_cents, issued_at FROM invoices WHERE id = $1
---
kind: tool
name: billing_list_invoices
type: postgres-sql
source: billing
description: List a customer's invoices.
parameters:
  - {name: id, type: integer, description: The customer's number.}
statement: SELECT id, customer_id, customer, status, total_cents, issued_at FROM invoices WHERE customer_id = $1 ORDER BY id
---
kind: tool
name: billing_record_payment
type: postgres-sql
source: billing
description: Record a payment against one invoice.
parameters:
  - {name: invoice_id, type: integer, description: The invoice's number.}
  - {name: cents, type: integer, description: The amount.}
  - {name: note, type: string, description: What the payment is for.}
statement: INSERT INTO payments (invoice_id, cents, note) VALUES ($1, $2, $3) RETURNING id, invoice_id
---
kind: tool
name: archive_get_invoice
type: http
source: archive
description: Show one invoice.
method: GET
path: /invoices/{{.id}}
pathParams:
  - {name: id, type: integer, description: The invoice's number.}
---
kind: source
name: ledger
type: http
baseUrl: ${LEDGER_URL}
headers:
  Authorization: Bearer ${API_TOKEN}
  Content-Type: application/json
allowedIpRanges: [127.0.0.1]
---
kind: tool
name: ledger_record_payment
type: http
source: ledger
description: Record a payment against one invoice.
method: POST
path: /payments
requestBody: '{"invoice_id":{{.invoice_id}},"cents":{{.cents}},"note":{{json .note}}}'
bodyParams:
  - {name: invoice_id, type: integer, description: The invoice's number.}
  - {name: cents, type: integer, description: The amount.}
  - {name: note, type: string, description: What the payment is for.}
