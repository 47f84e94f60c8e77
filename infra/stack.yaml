AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  One Tranche job: a state bucket, three queues, three functions and their triggers.
  Name the stack in lower case, with at most 35 characters, since the bucket takes its name.

Parameters:
  JobName: {Type: String, Description: "The job's name, as its metrics carry it."}
  JobKey: {Type: String, Description: "The key of the job file in the state bucket. Give each version of the file a new key."}
  CodeBucket: {Type: String, Description: "The bucket that holds splitter.zip, chunkworker.zip and combiner.zip."}
  CodePrefix: {Type: String, Default: "", Description: "What their keys start with."}
  Architecture: {Type: String, Default: arm64, AllowedValues: [arm64, x86_64]}
  CreateStateBucket:
    {Type: String, Default: "true", AllowedValues: ["true", "false"], Description: "false takes over the bucket that an earlier stack of this name left."}
  HistoryDays: {Type: Number, Default: 365, MinValue: 1, Description: "How long runs and their rejects are kept."}
  LogDays: {Type: Number, Default: 90, AllowedValues: [7, 14, 30, 60, 90, 180, 365]}

  Threads: {Type: Number, Default: 10, MinValue: 1, MaxValue: 1000, Description: "The most chunkworkers at once."}
  Reserve:
    {Type: String, Default: "true", AllowedValues: ["true", "false"], Description: "false if the account's quota cannot hold a reservation for them."}
  Memory: {Type: Number, Default: 1769, MinValue: 128, MaxValue: 10240}
  WorkerTimeout: {Type: Number, Default: 120, MinValue: 1, Description: "In seconds."}
  WorkerVisibility: {Type: Number, Default: 130, MinValue: 1, Description: "A little more than WorkerTimeout. A crash stalls its lane this long."}
  StepTimeout: {Type: Number, Default: 900, MinValue: 1, Description: "The splitter's and the combiner's, in seconds."}
  StepVisibility: {Type: Number, Default: 910, MinValue: 1, Description: "A little more than StepTimeout."}

  Sources: {Type: CommaDelimitedList, Default: "", Description: "The ARNs of the buckets and the objects that the job reads."}
  Targets: {Type: CommaDelimitedList, Default: "", Description: "The ARNs of the buckets and the objects that the job writes."}
  TargetQueues: {Type: CommaDelimitedList, Default: "", Description: "The ARNs of the queues that the job sends rows to."}
  Secrets: {Type: CommaDelimitedList, Default: "", Description: "The ARNs of the secrets that the job reads."}
  Keys: {Type: CommaDelimitedList, Default: "", Description: "The ARNs of the KMS keys that encrypt any of these."}
  DatabaseUsers: {Type: CommaDelimitedList, Default: "", Description: "The rds-db ARNs of the users that log in with IAM tokens."}
  Subnets: {Type: CommaDelimitedList, Default: "", Description: "Empty for no VPC."}
  SecurityGroups: {Type: CommaDelimitedList, Default: ""}
  NotifyTopic: {Type: String, Default: "", Description: "The ARN of an SNS topic for failures, rejects and alarms."}

  Schedule: {Type: String, Default: "", Description: "Such as cron(0 4 * * ? *). Empty for none."}
  ScheduleTimezone: {Type: String, Default: UTC}
  TriggerBucket: {Type: String, Default: "", Description: "A bucket of this region that sends its events to EventBridge. Empty for none."}
  TriggerPrefix: {Type: String, Default: "", Description: "What the keys of arriving objects start with. The splitter checks the rest."}

Conditions:
  CreatesBucket: !Equals [!Ref CreateStateBucket, "true"]
  Reserves: !Equals [!Ref Reserve, "true"]
  OneThread: !Equals [!Ref Threads, "1"]
  HasSources: !Not [!Equals [!Join ["", !Ref Sources], ""]]
  HasTargets: !Not [!Equals [!Join ["", !Ref Targets], ""]]
  HasTargetQueues: !Not [!Equals [!Join ["", !Ref TargetQueues], ""]]
  HasSecrets: !Not [!Equals [!Join ["", !Ref Secrets], ""]]
  HasKeys: !Not [!Equals [!Join ["", !Ref Keys], ""]]
  HasDatabaseUsers: !Not [!Equals [!Join ["", !Ref DatabaseUsers], ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref Subnets], ""]]
  Notifies: !Not [!Equals [!Ref NotifyTopic, ""]]
  HasSchedule: !Not [!Equals [!Ref Schedule, ""]]
  HasFileTrigger: !Not [!Equals [!Ref TriggerBucket, ""]]
  HasTriggerPrefix: !Not [!Equals [!Ref TriggerPrefix, ""]]

Resources:
  # State. It outlives the stack.

  StateBucket:
    Type: AWS::S3::Bucket
    Condition: CreatesBucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub ${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
      PublicAccessBlockConfiguration: {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      BucketEncryption:
        ServerSideEncryptionConfiguration: [{ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}}]
      LifecycleConfiguration:
        Rules:
          - {Id: abandoned-uploads, Status: Enabled, Prefix: "", AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}}
          - {Id: history, Status: Enabled, Prefix: runs/, ExpirationInDays: !Ref HistoryDays}
          - {Id: events, Status: Enabled, Prefix: events/, ExpirationInDays: !Ref HistoryDays}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /tranche/${AWS::StackName}
      RetentionInDays: !Ref LogDays

  # Queues. A step that pauses hands its message back, which spends a receive, so the count is the most that SQS allows.

  SplitQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-split.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: !Ref StepVisibility
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 1000}

  WorkQueue: # one message group for each thread
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-work.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: !Ref WorkerVisibility
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 1000}

  CombineQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-combine.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: !Ref StepVisibility
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 1000}

  DeadLetters: # The combiner reads them, and fails their runs.
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-dead.fifo
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: !Ref StepVisibility

  FailedTriggers: # events that started no run
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-failed-triggers
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Roles

  StepPolicy: # what all three functions may do
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: ["logs:CreateLogStream", "logs:PutLogEvents"], Resource: !GetAtt Logs.Arn}
          - Effect: Allow
            Action: ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
              - !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-${AWS::AccountId}-${AWS::Region}/*
          - Effect: Deny
            Action: ["s3:PutObject", "s3:DeleteObject"]
            Resource: !Sub arn:${AWS::Partition}:s3:::${AWS::StackName}-${AWS::AccountId}-${AWS::Region}/jobs/*
          - {Effect: Allow, Action: ["sqs:SendMessage"], Resource: [!GetAtt SplitQueue.Arn, !GetAtt WorkQueue.Arn, !GetAtt CombineQueue.Arn]}

  SplitterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If [InVpc, [!Ref StepPolicy, !Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"], [!Ref StepPolicy]]
      Policies:
        - PolicyName: split
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:GetQueueAttributes"]
                Resource: !GetAtt SplitQueue.Arn
              - {Effect: Allow, Action: ["sqs:SendMessage"], Resource: !GetAtt FailedTriggers.Arn}

  ChunkworkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If [InVpc, [!Ref StepPolicy, !Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"], [!Ref StepPolicy]]
      Policies:
        - PolicyName: work
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:GetQueueAttributes"]
                Resource: !GetAtt WorkQueue.Arn

  CombinerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: !If [InVpc, [!Ref StepPolicy, !Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"], [!Ref StepPolicy]]
      Policies:
        - PolicyName: combine
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:GetQueueAttributes"]
                Resource: [!GetAtt CombineQueue.Arn, !GetAtt DeadLetters.Arn]

  # What the job itself names

  ReadSources:
    Type: AWS::IAM::Policy
    Condition: HasSources
    Properties:
      PolicyName: ReadSources
      Roles: [!Ref SplitterRole, !Ref ChunkworkerRole, !Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["s3:ListBucket", "s3:GetObject", "s3:GetObjectVersion"], Resource: !Ref Sources}]

  WriteTargets:
    Type: AWS::IAM::Policy
    Condition: HasTargets
    Properties:
      PolicyName: WriteTargets
      Roles: [!Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"], Resource: !Ref Targets}]

  TryTargets: # Before any work, the splitter starts an upload and abandons it.
    Type: AWS::IAM::Policy
    Condition: HasTargets
    Properties:
      PolicyName: TryTargets
      Roles: [!Ref SplitterRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["s3:ListBucket", "s3:PutObject", "s3:AbortMultipartUpload"], Resource: !Ref Targets}]

  SendRows:
    Type: AWS::IAM::Policy
    Condition: HasTargetQueues
    Properties:
      PolicyName: SendRows
      Roles: [!Ref SplitterRole, !Ref ChunkworkerRole, !Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["sqs:GetQueueAttributes", "sqs:SendMessage"], Resource: !Ref TargetQueues}]

  ReadSecrets:
    Type: AWS::IAM::Policy
    Condition: HasSecrets
    Properties:
      PolicyName: ReadSecrets
      Roles: [!Ref SplitterRole, !Ref ChunkworkerRole, !Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["secretsmanager:GetSecretValue"], Resource: !Ref Secrets}]

  UseKeys:
    Type: AWS::IAM::Policy
    Condition: HasKeys
    Properties:
      PolicyName: UseKeys
      Roles: [!Ref SplitterRole, !Ref ChunkworkerRole, !Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["kms:Decrypt", "kms:GenerateDataKey"], Resource: !Ref Keys}]

  LogIn:
    Type: AWS::IAM::Policy
    Condition: HasDatabaseUsers
    Properties:
      PolicyName: LogIn
      Roles: [!Ref SplitterRole, !Ref ChunkworkerRole, !Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["rds-db:connect"], Resource: !Ref DatabaseUsers}]

  Notify:
    Type: AWS::IAM::Policy
    Condition: Notifies
    Properties:
      PolicyName: Notify
      Roles: [!Ref CombinerRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["sns:Publish"], Resource: !Ref NotifyTopic}]

  # Functions. They send to each other's queues, so Lambda's loop detection is off; a run counts its own attempts.

  Splitter:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-splitter
      Code: {S3Bucket: !Ref CodeBucket, S3Key: !Sub "${CodePrefix}splitter.zip"}
      Role: !GetAtt SplitterRole.Arn
      Timeout: !Ref StepTimeout
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref Memory
      RecursiveLoop: Allow
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref Subnets, SecurityGroupIds: !Ref SecurityGroups}, !Ref "AWS::NoValue"]
      Environment:
        Variables:
          TRANCHE_BUCKET: !Sub ${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
          TRANCHE_JOB: !Ref JobKey
          TRANCHE_THREADS: !Ref Threads
          TRANCHE_SPLIT_QUEUE: !Ref SplitQueue
          TRANCHE_WORK_QUEUE: !Ref WorkQueue
          TRANCHE_COMBINE_QUEUE: !Ref CombineQueue

  Chunkworker:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-chunkworker
      Code: {S3Bucket: !Ref CodeBucket, S3Key: !Sub "${CodePrefix}chunkworker.zip"}
      Role: !GetAtt ChunkworkerRole.Arn
      Timeout: !Ref WorkerTimeout
      ReservedConcurrentExecutions: !If [Reserves, !Ref Threads, !Ref "AWS::NoValue"]
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref Memory
      RecursiveLoop: Allow
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref Subnets, SecurityGroupIds: !Ref SecurityGroups}, !Ref "AWS::NoValue"]
      Environment:
        Variables:
          TRANCHE_BUCKET: !Sub ${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
          TRANCHE_THREADS: !Ref Threads
          TRANCHE_SPLIT_QUEUE: !Ref SplitQueue
          TRANCHE_WORK_QUEUE: !Ref WorkQueue
          TRANCHE_COMBINE_QUEUE: !Ref CombineQueue

  Combiner:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-combiner
      Code: {S3Bucket: !Ref CodeBucket, S3Key: !Sub "${CodePrefix}combiner.zip"}
      Role: !GetAtt CombinerRole.Arn
      Timeout: !Ref StepTimeout
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      MemorySize: !Ref Memory
      RecursiveLoop: Allow
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If [InVpc, {SubnetIds: !Ref Subnets, SecurityGroupIds: !Ref SecurityGroups}, !Ref "AWS::NoValue"]
      Environment:
        Variables:
          TRANCHE_BUCKET: !Sub ${AWS::StackName}-${AWS::AccountId}-${AWS::Region}
          TRANCHE_THREADS: !Ref Threads
          TRANCHE_SPLIT_QUEUE: !Ref SplitQueue
          TRANCHE_WORK_QUEUE: !Ref WorkQueue
          TRANCHE_COMBINE_QUEUE: !Ref CombineQueue
          TRANCHE_DEAD_QUEUE: !Ref DeadLetters
          TRANCHE_NOTIFY: !Ref NotifyTopic

  # Queues to functions. Without ReportBatchItemFailures, a message that is handed back would be deleted.

  SplitMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt SplitQueue.Arn
      FunctionName: !Ref Splitter
      BatchSize: 1
      FunctionResponseTypes: [ReportBatchItemFailures]

  WorkMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt WorkQueue.Arn
      FunctionName: !Ref Chunkworker
      BatchSize: 1
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: !If [OneThread, !Ref "AWS::NoValue", {MaximumConcurrency: !Ref Threads}] # Its least is 2. One lane does the rest.

  CombineMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt CombineQueue.Arn
      FunctionName: !Ref Combiner
      BatchSize: 1
      FunctionResponseTypes: [ReportBatchItemFailures]

  DeadLetterMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt DeadLetters.Arn
      FunctionName: !Ref Combiner
      BatchSize: 1
      FunctionResponseTypes: [ReportBatchItemFailures]

  # Triggers

  TriggerFailures:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref Splitter
      Qualifier: $LATEST
      DestinationConfig: {OnFailure: {Destination: !GetAtt FailedTriggers.Arn}}

  FileTrigger:
    Type: AWS::Events::Rule
    Condition: HasFileTrigger
    Properties:
      EventPattern:
        source: [aws.s3]
        detail-type: [Object Created]
        detail:
          bucket: {name: [!Ref TriggerBucket]}
          object: {key: !If [HasTriggerPrefix, [{prefix: !Ref TriggerPrefix}], [{exists: true}]]}
      Targets: [{Id: splitter, Arn: !GetAtt Splitter.Arn}]

  FileTriggerPermission:
    Type: AWS::Lambda::Permission
    Condition: HasFileTrigger
    Properties:
      FunctionName: !Ref Splitter
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt FileTrigger.Arn

  ScheduleTrigger:
    Type: AWS::Scheduler::Schedule
    Condition: HasSchedule
    Properties:
      ScheduleExpression: !Ref Schedule
      ScheduleExpressionTimezone: !Ref ScheduleTimezone
      FlexibleTimeWindow: {Mode: "OFF"}
      Target:
        Arn: !GetAtt Splitter.Arn
        RoleArn: !GetAtt ScheduleRole.Arn
        Input: '{"schedule": "<aws.scheduler.schedule-arn>", "time": "<aws.scheduler.scheduled-time>"}'
        DeadLetterConfig: {Arn: !GetAtt FailedTriggers.Arn}

  ScheduleRole:
    Type: AWS::IAM::Role
    Condition: HasSchedule
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {"aws:SourceAccount": !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: ["lambda:InvokeFunction"], Resource: !GetAtt Splitter.Arn}
              - {Effect: Allow, Action: ["sqs:SendMessage"], Resource: !GetAtt FailedTriggers.Arn}

  # Alarms

  FailedRunAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub "A run of ${JobName} failed. See: tranche status --aws"
      Namespace: Tranche
      MetricName: RunsFailed
      Dimensions: [{Name: Job, Value: !Ref JobName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching # It has no action, since the run sends its own message.

  FailedTriggerAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub "An event started no run of ${JobName}. It is in the queue ${FailedTriggers.QueueName}."
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedTriggers.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref NotifyTopic], !Ref "AWS::NoValue"]

  CombinerAlarm: # The combiner reports every other failure, so it needs an alarm of its own.
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub "The combiner of ${JobName} crashed or timed out. See the log group ${Logs}."
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Combiner}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref NotifyTopic], !Ref "AWS::NoValue"]

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub "A dead letter of ${JobName} is unread, so its run may not have ended. See the log group ${Logs}."
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 300
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref NotifyTopic], !Ref "AWS::NoValue"]

Outputs:
  Bucket: {Value: !Sub "${AWS::StackName}-${AWS::AccountId}-${AWS::Region}"}
  Job: {Value: !Ref JobKey}
  Threads: {Value: !Ref Threads}
  SplitQueue: {Value: !Ref SplitQueue}
  WorkQueue: {Value: !Ref WorkQueue}
  CombineQueue: {Value: !Ref CombineQueue}
  Splitter: {Value: !Ref Splitter, Description: "Invoke it with {} to start a run."}
