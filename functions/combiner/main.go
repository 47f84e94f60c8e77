// Command combiner is the Lambda function that checks and publishes runs, reports their ends, and fails those of dead letters.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"tranche/functions"
)

func main() { lambda.Start(functions.Open().Combiner) }
