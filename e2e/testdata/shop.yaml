services:
  shop:
    description: Orders and their payments.
    type: "{{.Dialect}}"
    credentials:
      reader: {dsn: {env: READER_DSN}}
      writer: {dsn: {env: WRITER_DSN}}
    defaults:
      read: {credential: reader}
      write: {credential: writer, timeout: 60s}
    read:
      find_orders:
        does: List the orders that have a status.
        use_when: The user asks what is open or cancelled.
        not_for: One known order; use shop_get_order.
        args:
          status: {enum: [open, cancelled], default: open, description: Which orders.}
        sql: SELECT id, customer, due_cents FROM orders WHERE status = :status ORDER BY id
        returns: {kind: list, sums: [due_cents]}
      get_order:
        does: Show one order.
        use_when: The user names an order.
        not_for: Searching; use shop_find_orders.
        args:
          id: {type: integer, minimum: 1, description: The id from shop_find_orders.}
        sql: SELECT id, customer, status FROM orders WHERE id = :id
        if_none: No order ${args.id}. Get an id from shop_find_orders.
        returns: {kind: one}
      list_payments:
        does: List the payments taken.
        use_when: The user reconciles the books.
        not_for: What is still due; use shop_find_orders.
        scope: shop:books
        sql: SELECT order_id, cents, clerk FROM payments ORDER BY order_id, cents
    write:
      pay:
        does: Record a payment against an open order.
        use_when: The user says that money has arrived.
        not_for: Cancelling; use shop_cancel_order.
        args:
          order_id: {type: integer, minimum: 1, description: The id from shop_find_orders.}
          cents: {type: integer, minimum: 1, description: "Whole cents: 1250 for 12.50."}
          card: {type: string, optional: true, sensitive: true, description: The card's number.}
        bind: {clerk: caller.subject}
        steps:
          - id: found
            sql: SELECT status FROM orders WHERE id = :order_id
            if_none: No order ${args.order_id}. Get an id from shop_find_orders.
          - sql: |
              INSERT INTO payments (order_id, cents, card, clerk)
              VALUES (:order_id, :cents, :card, :clerk) RETURNING order_id, cents
          # After the insert, so that a refusal has something to roll back.
          - fail_if: steps.found.row.status != "open"
            message: That order is not open, so nothing was recorded.
      cancel_order:
        does: Cancel an order.
        use_when: The customer withdraws it.
        not_for: Payments; use shop_pay.
        args:
          id: {type: integer, minimum: 1, description: The id from shop_find_orders.}
        sql: UPDATE orders SET status = 'cancelled' WHERE id = :id
