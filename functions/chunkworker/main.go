// Command chunkworker is the Lambda function that maps and delivers the chunks of one manifest at a time.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"tranche/functions"
)

func main() { lambda.Start(functions.Open().Chunkworker) }
