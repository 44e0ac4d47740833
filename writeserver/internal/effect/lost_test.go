package effect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// cutWhenAsleep ends the connection that sleeps, once there is one. The channel is closed when that is done.
func (s *shop) cutWhenAsleep() <-chan struct{} {
	cut := make(chan struct{})
	go func() {
		defer close(cut)
		var id int
		for s.Context().Err() == nil && id == 0 {
			time.Sleep(5 * time.Millisecond)
			_ = s.owner.QueryRowContext(s.Context(), "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND db = DATABASE()").Scan(&id)
		}
		if _, err := s.owner.ExecContext(s.Context(), fmt.Sprint("KILL CONNECTION ", id)); err != nil {
			s.Error(err)
		}
	}()
	return cut
}

func TestAReceiptSpeaksOnlyForWhatRollsBack(t *testing.T) {
	const (
		inserts = `steps: [{sql: "INSERT INTO orders VALUES (1, 10)"}, {sql: "SELECT SLEEP(60)"}]`
		calls   = `sql: "CALL p()"`
	)
	for name, c := range map[string]struct {
		setUp, keys string
		// owner is what the replica that lost its connection finds, and later what recovery does.
		owner, later operation.Status
		orders       int
	}{
		"InnoDB": {"DO 0", inserts, operation.Failed, operation.Failed, 0},
		"MyISAM": {"ALTER TABLE orders ENGINE = MyISAM", inserts, operation.Unknown, operation.Unknown, 1},
		"MEMORY": {"ALTER TABLE orders ENGINE = MEMORY", inserts, operation.Unknown, operation.Unknown, 1},
		"a trigger": {
			"ALTER TABLE orders ENGINE = MyISAM; CREATE TRIGGER sells AFTER DELETE ON products FOR EACH ROW INSERT INTO orders VALUES (1, 10)",
			`steps: [{sql: "DELETE FROM products WHERE id = 1"}, {sql: "SELECT SLEEP(60)"}]`, operation.Unknown, operation.Unknown, 1,
		},
		"a procedure that commits": {
			"CREATE PROCEDURE p() BEGIN INSERT INTO orders VALUES (1, 10); COMMIT; SELECT SLEEP(60); END", calls, operation.Unknown, operation.Unknown, 1,
		},
		"after a procedure": {
			"CREATE PROCEDURE p() INSERT INTO orders VALUES (1, 10)", `steps: [{sql: "CALL p()"}, {sql: "SELECT SLEEP(60)"}]`, operation.Failed, operation.Failed, 0,
		},
	} {
		on(t, "mysql", name, func(s *shop) {
			s.exec(c.setUp)
			w, cut := s.load(c.keys, nil), s.cutWhenAsleep()
			got := w.runner.Run(s.Context(), w.tool, engine.Input{}, "op_1")
			<-cut
			if got.Status != c.owner || got.ByHand != (c.owner == operation.Unknown) {
				s.Errorf("got %+v, want %s", got, c.owner)
			}
			s.want("SELECT count(*) FROM orders", c.orders)
			// The answer outlasts the repair of the table.
			s.exec("ALTER TABLE orders ENGINE = InnoDB")
			if got := w.runner.ByReceipt(s.Context(), w.tool.Effect.Receipt(), "op_1"); got.Status != c.later {
				s.Errorf("recovery got %+v, want %s", got, c.later)
			}
		})
	}
	on(t, "mysql", "a procedure that rolls back, and commits more", func(s *shop) {
		s.exec("CREATE PROCEDURE p() BEGIN ROLLBACK; INSERT INTO orders VALUES (1, 10); COMMIT; SELECT SLEEP(60); END")
		w, cut := s.load(calls, nil), s.cutWhenAsleep()
		if got := w.runner.Run(s.Context(), w.tool, engine.Input{}, "op_1"); got.Status != operation.Unknown || !got.ByHand {
			s.Errorf("got %+v, want unknown, for a person to settle", got)
		}
		<-cut
		s.want("SELECT count(*) FROM orders", 1)
	})
	on(t, "mysql", "a procedure that succeeds", func(s *shop) {
		s.exec("CREATE PROCEDURE p() INSERT INTO orders VALUES (1, 10)")
		w := s.load(calls, nil)
		if ran, later := w.runner.Run(s.Context(), w.tool, engine.Input{}, "op_1"), w.runner.ByReceipt(s.Context(), w.tool.Effect.Receipt(), "op_1"); ran.Status != operation.Succeeded || later.Status != operation.Succeeded {
			s.Errorf("got %+v, and then %+v", ran, later)
		}
	})
}

func TestARefusalIsNotCalledUndoneWhereItsRowsStay(t *testing.T) {
	engines := []string{"MyISAM", "MEMORY", "CSV"}
	if !mariadb(t).IsMySQL {
		engines = append(engines, "Aria", "Aria TRANSACTIONAL = 0")
	}
	for _, kind := range engines {
		on(t, "mysql", kind, func(s *shop) {
			s.exec("CREATE TABLE notes (n integer NOT NULL) ENGINE = " + kind)
			w := s.load(`sql: "INSERT INTO notes VALUES (1), (2)"`, nil) // One row more than it may change.
			ran := w.runner.Run(s.Context(), w.tool, engine.Input{}, "op_1")
			later := w.runner.ByReceipt(s.Context(), w.tool.Effect.Receipt(), "op_1")
			if ran.Status != operation.Unknown || later.Status != operation.Unknown {
				s.Errorf("got %+v, and then %+v", ran, later)
			}
			s.want("SELECT count(*) FROM notes", 2)
			s.exec("DROP TABLE notes") // The other tests' login sees every database.
		})
	}
}
