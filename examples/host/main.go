// Host is a small agent that uses Postern's two servers as a careful
// application should. It reads a conversation from standard input.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal("host: ", err)
	}
}

func run(ctx context.Context) error {
	a := agent{out: os.Stdout}
	read := flag.String("read", "http://127.0.0.1:7678/read/mcp", "the read server's `URL`; its token is $READ_TOKEN")
	write := flag.String("write", "http://127.0.0.1:7678/write/mcp", "the write server's `URL`; its token is $WRITE_TOKEN")
	flag.StringVar(&a.model, "model", anthropic.ModelClaudeSonnet5, "the `model` to ask")
	flag.StringVar(&a.check, "check", "billing_verify_customer", "the `tool` that checks the customer's identity")
	flag.BoolVar(&a.force, "force", true, "force the check with tool_choice; turn it off for a model that refuses that")
	flag.Parse()

	lines := bufio.NewScanner(os.Stdin)
	a.tools.tell = func(news string) { fmt.Println(news) }
	a.tools.ask = func(question string) bool {
		fmt.Printf("%s\n\nType yes to run it: ", question)
		return lines.Scan() && strings.EqualFold(strings.TrimSpace(lines.Text()), "yes")
	}
	for _, s := range []struct{ url, variable string }{{*read, "READ_TOKEN"}, {*write, "WRITE_TOKEN"}} {
		if err := a.tools.connect(ctx, server{s.url, os.Getenv(s.variable)}); err != nil {
			return fmt.Errorf("%s: %w; is it running, and is %s exported?", s.url, err, s.variable)
		}
	}
	if _, found := a.tools.byName[a.check]; !found {
		return fmt.Errorf("neither server has the tool %s; name the identity check with -check", a.check)
	}
	a.claude = anthropic.NewClient()

	fmt.Print("Give the customer's email and PIN, and what they need.\n> ")
	for ; lines.Scan(); fmt.Print("> ") {
		if text := strings.TrimSpace(lines.Text()); text != "" {
			if err := a.answer(ctx, text); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}
