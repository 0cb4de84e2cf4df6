// Fills in vectors.jsonl with what Go and Sprig make of each template: `TZ=UTC go run record.go`,
// in a module that requires github.com/Masterminds/sprig/v3. To add a case, append a line
// `["template"]`.
//
// A line is [template, result], where null is an error. A third item, "refused", marks a template
// that Go renders and the step refuses. The data is data.json. The one private key in the vectors
// was made for them, and protects nothing.
package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func render(source string) any {
	var data map[string]any
	check(json.Unmarshal(must(os.ReadFile("data.json")), &data))
	var out strings.Builder
	parsed, err := template.New("").Funcs(sprig.TxtFuncMap()).Parse(source)
	if err != nil || parsed.Execute(&out, data) != nil {
		return nil
	}
	return out.String()
}

func main() {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for line := range bytes.Lines(must(os.ReadFile("vectors.jsonl"))) {
		var vector []any
		check(json.Unmarshal(line, &vector))
		recorded := []any{vector[0], render(vector[0].(string))}
		check(encoder.Encode(append(recorded, vector[min(2, len(vector)):]...)))
	}
	check(os.WriteFile("vectors.jsonl", out.Bytes(), 0o644))
}
