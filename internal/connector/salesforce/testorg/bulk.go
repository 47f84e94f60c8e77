package testorg

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"tranche/internal/connector/servicetest"
)

type bulkJob struct {
	ID           string `json:"id"`
	Operation    string `json:"operation"`
	ExternalID   string `json:"externalIdFieldName,omitempty"`
	Query        string `json:"query,omitempty"`
	State        string `json:"state"`
	ErrorMessage string `json:"errorMessage,omitempty"`
	Processed    int    `json:"numberRecordsProcessed"`
	CreatedDate  string `json:"createdDate"`

	columns []string // of a query
	rows    [][]string
	upload  [][]string
	results map[string][][]string // by the end of their path
}

func (o *Org) createJob(w http.ResponseWriter, r *http.Request) {
	job := &bulkJob{ID: fmt.Sprint("750", len(o.jobs)), State: "Open", CreatedDate: time.Now().Format("2006-01-02T15:04:05.000-0700")}
	if err := json.NewDecoder(r.Body).Decode(job); err != nil || (job.Operation == "upsert") != (job.ExternalID == "Ext__c") {
		Fail(w, 400, "INVALIDJOB", "bad job")
		return
	}
	if o.jobs[job.ID] = job; r.PathValue("kind") == "query" {
		job.State = "UploadComplete"
		job.columns, job.rows = o.selection(job.Query)
	}
	servicetest.Answer(w, 200, job)
}

func (o *Org) job(w http.ResponseWriter, r *http.Request) {
	job, part := o.jobs[r.PathValue("id")], r.PathValue("part")
	switch {
	case job == nil:
		Fail(w, 404, "NOT_FOUND", "no such job")
	case r.Method != http.MethodGet && job.State != "Open", r.Method == http.MethodPut && job.upload != nil:
		Fail(w, 400, "INVALIDJOBSTATE", "the job is closed, or has its data")
	case r.Method == http.MethodPut && part == "batches":
		text, _ := io.ReadAll(r.Body)
		rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		if job.upload = rows; err != nil || len(text) > 100e6 || r.Header.Get("Content-Type") != "text/csv" {
			Fail(w, 400, "INVALIDBATCH", fmt.Sprint(err))
			return
		}
		w.WriteHeader(http.StatusCreated)
	case r.Method == http.MethodPatch:
		_ = json.NewDecoder(r.Body).Decode(job)
		servicetest.Answer(w, 200, job)
	case part == "":
		o.advance(job)
		servicetest.Answer(w, 200, job)
	case part == "results":
		columns, rows := job.columns, job.rows
		from, _ := strconv.Atoi(r.URL.Query().Get("locator"))
		to, locator := len(rows), "null"
		// Only a client that asks for pages gets them: jsforce cannot read a second.
		if r.URL.Query().Has("maxRecords") && from+2000 < to {
			to, locator = from+2000, strconv.Itoa(from+2000)
		}
		w.Header().Set("Sforce-Locator", locator)
		w.Header().Set("Sforce-NumberOfRecords", strconv.Itoa(to-from))
		if from != 2000 { // Sources differ on whether later pages repeat the header, so some do.
			writeCSV(w, [][]string{columns})
		}
		writeCSV(w, rows[from:to])
	case job.results[part] == nil:
		Fail(w, 404, "NOT_FOUND", "no such results")
	default:
		writeCSV(w, shuffled(job.results[part]))
	}
}

func writeCSV(w http.ResponseWriter, rows [][]string) {
	w.Header().Set("Content-Type", "text/csv")
	_ = csv.NewWriter(w).WriteAll(rows)
}

// shuffled changes the order of rows and of columns.
func shuffled(table [][]string) (rows [][]string) {
	for _, row := range table {
		rows = append(rows, slices.Clone(row))
		slices.Reverse(rows[len(rows)-1])
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(rows)-1, func(i, j int) { rows[i+1], rows[j+1] = rows[j+1], rows[i+1] })
	return rows
}

// advance moves a job on by one state each time it is looked at.
func (o *Org) advance(job *bulkJob) {
	switch job.State {
	case "UploadComplete":
		job.State = "InProgress"
	case "InProgress":
		if job.State = "JobComplete"; job.Query == "" {
			o.ingest(job)
		}
	}
}

func (o *Org) ingest(job *bulkJob) {
	header, rows := job.upload[0], job.upload[1:]
	job.results = map[string][][]string{
		"successfulResults":  {append([]string{"sf__Id", "sf__Created"}, header...)},
		"failedResults":      {append([]string{"sf__Id", "sf__Error"}, header...)},
		"unprocessedrecords": {header},
	}
	// A job fails part-way at a row called "stop", once.
	stop := slices.IndexFunc(rows, func(row []string) bool { return slices.Contains(row, "stop") && o.locked["stop"] })
	if name := unknownField(header); name != "" {
		stop, job.ErrorMessage = 0, "InvalidBatch : Field name not found : "+name
	}
	if stop >= 0 {
		delete(o.locked, "stop")
		job.State, job.results["unprocessedrecords"], rows = "Failed", append([][]string{header}, rows[stop:]...), rows[:stop]
	}
	changes := make([]account, len(rows))
	for i, row := range rows {
		changes[i] = account{}
		for j, cell := range row {
			if cell == "#N/A" {
				changes[i][header[j]], row[j] = "", ""
			} else if cell != "" {
				changes[i][header[j]] = cell
			}
		}
	}
	job.Processed = len(rows)
	o.writeAll(job.Operation, changes, func(i int, id, code string) {
		list, verdict := "successfulResults", "true"
		if code != "" {
			list, verdict = "failedResults", code+":no:Name --"
		}
		job.results[list] = append(job.results[list], append([]string{id, verdict}, rows[i]...))
	})
}
