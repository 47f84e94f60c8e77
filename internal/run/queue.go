package run

import "context"

// Step is one of the three steps, each with its own queue.
type Step string

// The steps.
const (
	Split   Step = "split"
	Work    Step = "work"
	Combine Step = "combine"
)

// Message asks a step to look at a run. It may arrive late, or more than once.
type Message struct {
	Step  Step `json:"step"`
	Run   ID   `json:"run"`
	Epoch int  `json:"epoch"`
	// Number is the manifest to work on, or the one that ended; 0 if the news is of the run itself.
	// With Survey, it is a range of the source, and with Bundle, parts to join. All count from 1.
	Number int  `json:"number,omitempty"`
	Survey bool `json:"survey,omitempty"`
	Bundle bool `json:"bundle,omitempty"`
	// Lane is a work message's thread, from 0.
	Lane int `json:"lane,omitempty"`
}

// Queue carries messages to the steps. A queue may drop a message that equals one it has taken
// before, so a step that wants to be called again returns Later and does not send to itself.
//
// Work runs on at most the job's thread count at once, in the order sent if that is one.
// A run's Split messages are handled one at a time, and so are its Combine messages, each in order.
type Queue interface {
	Send(ctx context.Context, messages ...Message) error
}

// Handler is a step. After nil, the message is deleted. After any error it is delivered again,
// keeping its place: when a *Later says, or else after a pause.
type Handler func(ctx context.Context, message Message) error
