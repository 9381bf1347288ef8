# The instance profiles that aws.yaml names, as a CloudFormation template. See docs/clusters.md.
# Ray's own role lacks iam:PassRole, so with it the head could start no worker that has a role.
AWSTemplateFormatVersion: "2010-09-09"
Parameters:
  SourceBucket: {Type: String, Description: The bucket of photos or labels. It is only read.}
  ResultBucket: {Type: String, Description: The bucket of reports and models. It may be the same.}

Resources:
  Buckets:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetObject]
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:s3:::${SourceBucket}
              - Fn::Sub: arn:${AWS::Partition}:s3:::${SourceBucket}/*
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject]
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:s3:::${ResultBucket}
              - Fn::Sub: arn:${AWS::Partition}:s3:::${ResultBucket}/*

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: [{Ref: Buckets}]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: [{Ref: Buckets}]
      Policies:
        - PolicyName: autoscaler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ec2:Describe*, ec2:RunInstances, ec2:CreateTags]
                Resource: "*"
              - Effect: Allow
                Action: [ec2:TerminateInstances]
                Resource: "*"
                Condition: {StringEquals: {"ec2:ResourceTag/ray-cluster-name": bladeray}}
              - Effect: Allow
                Action: [iam:PassRole]
                Resource: {"Fn::GetAtt": [WorkerRole, Arn]}
              # An account's first spot instance creates this role.
              - Effect: Allow
                Action: [iam:CreateServiceLinkedRole]
                Resource: "*"
                Condition: {StringEquals: {"iam:AWSServiceName": spot.amazonaws.com}}

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: bladeray-head, Roles: [{Ref: HeadRole}]}

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: bladeray-worker, Roles: [{Ref: WorkerRole}]}
