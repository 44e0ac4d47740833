services:
  music:
    description: A music store.
    type: postgres
    credentials:
      reader: {dsn: {env: READER_DSN}}
      writer: {dsn: {env: WRITER_DSN}}
    defaults:
      read: {credential: reader}
      write: {credential: writer}
    read:
      find_invoices:
        does: List the invoices billed to some countries, largest first.
        use_when: The user asks about sales.
        args:
          countries: {type: array, items: {type: string}, description: Country names.}
        sql: |
          SELECT invoice_id, invoice_date, billing_city, billing_state, total FROM invoice
          WHERE billing_country IN (:countries) ORDER BY total DESC, invoice_id
        returns: {kind: list, sums: [total]}
      find_tracks:
        does: List the tracks whose name holds a text.
        use_when: The user looks for a song.
        args:
          text: {type: string, default: "", description: Part of the name.}
        sql: |
          SELECT track_id, name, composer, milliseconds, bytes, unit_price FROM track
          WHERE strpos(name, :text) > 0 ORDER BY name, track_id
        returns: {kind: list, sums: [milliseconds, bytes, unit_price]}
        # Small enough that some pages end early.
        max_bytes: 12000
    write:
      add_to_playlist:
        does: Add a track to a playlist.
        use_when: The user has picked both.
        args:
          playlist_id: {type: integer, description: The playlist.}
          track_id: {type: integer, description: The id from music_find_tracks.}
        sql: INSERT INTO playlist_track VALUES (:playlist_id, :track_id) RETURNING track_id
        errors:
          - {constraint: playlist_track_track_id_fkey, code: not_found, message: "No track ${args.track_id}."}
