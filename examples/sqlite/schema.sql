CREATE TABLE books (
  id integer PRIMARY KEY,
  title text NOT NULL
);
CREATE TABLE loans (
  book_id integer PRIMARY KEY REFERENCES books,
  borrower text NOT NULL,
  due_on date NOT NULL
);
INSERT INTO books VALUES (1, 'Middlemarch'), (2, 'Moby-Dick'), (3, 'Persuasion');
