// Drives a 9P server with the client of 9fans.net/go.
//
//	go_client NETWORK ADDRESS ANAME [VERB PATH TEXT]...
//
// The verbs are read, write, ask (write, then read the same fid), ls, rename and remove.
// Each prints one JSON string: what it read, or its error.
package main

import (
	"encoding/json"
	"io"
	"log"
	"os"
	"strings"

	"9fans.net/go/plan9"
	"9fans.net/go/plan9/client"
)

var modes = map[string]uint8{
	"read":  plan9.OREAD,
	"ls":    plan9.OREAD,
	"write": plan9.OWRITE | plan9.OTRUNC,
	"ask":   plan9.ORDWR,
}

func run(tree *client.Fsys, verb, path, text string) (result string, err error) {
	switch verb {
	case "remove":
		return "", tree.Remove(path)
	case "rename":
		var change plan9.Dir
		change.Null()
		change.Name = text
		return "", tree.Wstat(path, &change)
	}
	file, err := tree.Open(path, modes[verb])
	if err != nil {
		return "", err
	}
	defer func() {
		if closeErr := file.Close(); err == nil {
			err = closeErr
		}
	}()
	if verb == "ls" {
		entries, err := file.Dirreadall()
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
		return strings.Join(names, " "), err
	}
	if verb != "read" {
		if _, err := file.Write([]byte(text)); err != nil || verb == "write" {
			return "", err
		}
	}
	data, err := io.ReadAll(file)
	return string(data), err
}

func main() {
	log.SetFlags(0)
	connection, err := client.Dial(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	tree, err := connection.Attach(nil, "nobody", os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	output := json.NewEncoder(os.Stdout)
	for steps := os.Args[4:]; len(steps) >= 3; steps = steps[3:] {
		result, err := run(tree, steps[0], steps[1], steps[2])
		if err != nil {
			result = "failed: " + err.Error()
		}
		if err := output.Encode(result); err != nil {
			log.Fatal(err)
		}
	}
}
