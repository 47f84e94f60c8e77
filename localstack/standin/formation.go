package standin

import (
	"encoding/xml"
	"fmt"
	"net/http"

	"tranche/infra"
)

// serveFormation answers the CloudFormation calls that the commands make. A change is complete when its call returns.
func (a *Account) serveFormation(w http.ResponseWriter, r *http.Request, region string) {
	action, name := r.FormValue("Action"), r.FormValue("StackName")
	switch s := a.stack(name); {
	case action == "CreateStack" || action == "UpdateStack":
		parameters := infra.Parameters{}
		for i := 1; i <= len(r.Form); i++ {
			if member := fmt.Sprintf("Parameters.member.%d.Parameter", i); r.Form.Has(member + "Key") {
				parameters[r.FormValue(member+"Key")] = r.FormValue(member + "Value")
			}
		}
		if _, err := a.apply(r.Context(), a.place(name, region), r.FormValue("TemplateBody"), parameters); err != nil {
			refuse(w, err.Error())
			return
		}
		reply(w, action, described{ID: name})
	case s == nil:
		refuse(w, "Stack with id "+name+" does not exist")
	case action == "DescribeStacks":
		reply(w, action, struct {
			Stack described `xml:"Stacks>member"`
		}{s.describe()})
	case action == "GetTemplate":
		reply(w, action, struct{ TemplateBody string }{s.template})
	case action == "DeleteStack":
		a.remove(s)
		reply(w, action, struct{}{})
	default:
		refuse(w, "The stand-in has no "+action)
	}
}

type described struct {
	ID         string      `xml:"StackId"`
	Status     string      `xml:"StackStatus,omitempty"`
	Parameters []parameter `xml:"Parameters>member"`
	Outputs    []output    `xml:"Outputs>member"`
}

type parameter struct{ ParameterKey, ParameterValue string }
type output struct{ OutputKey, OutputValue string }

func (s *Stack) describe() described {
	d := described{ID: s.Name, Status: s.status}
	for key, value := range s.Parameters {
		d.Parameters = append(d.Parameters, parameter{key, value})
	}
	for key, value := range s.Outputs {
		d.Outputs = append(d.Outputs, output{key, s.actual(value)})
	}
	return d
}

// reply answers in AWS's query protocol.
func reply(w http.ResponseWriter, action string, result any) {
	fmt.Fprintf(w, "<%sResponse>", action)
	_ = xml.NewEncoder(w).EncodeElement(result, xml.StartElement{Name: xml.Name{Local: action + "Result"}})
	fmt.Fprintf(w, "</%sResponse>", action)
}

func refuse(w http.ResponseWriter, message string) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, "<ErrorResponse><Error><Code>ValidationError</Code><Message>")
	_ = xml.EscapeText(w, []byte(message))
	fmt.Fprint(w, "</Message></Error></ErrorResponse>")
}
