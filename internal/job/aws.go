package job

// Triggers start runs on AWS.
type Triggers struct{}

// AWS says where and how the job is deployed.
type AWS struct{}
