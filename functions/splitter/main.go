// Command splitter is the Lambda function that takes triggers, and cuts each run's source into manifests.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"tranche/functions"
)

func main() { lambda.Start(functions.Open().Splitter) }
