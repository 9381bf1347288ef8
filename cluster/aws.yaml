# ray up cluster/aws.yaml     A small head, and spot GPU workers that scale from zero.
# Set the region, the container image and the ImageId, and deploy aws-roles.yaml. See docs/clusters.md.
cluster_name: bladeray
max_workers: 8
idle_timeout_minutes: 3

# The security group that Ray makes admits SSH and the cluster's own nodes, and nothing else.
provider:
  type: aws
  region: eu-west-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/bladeray:0.1.0
  container_name: bladeray
  run_options: ["--ulimit nofile=65536:65536"]
  worker_run_options: ["--gpus all"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # No model runs here.
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: bladeray-head}
      # Any image with Docker and NVIDIA's driver 580 or later. This prints AWS's own for a region:
      # aws ssm get-parameter --query Parameter.Value --name /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      ImageId: &image ami-00000000000000000
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: bladeray-worker} # Workers read the photos themselves.

# Empty, or Ray's defaults would install packages. The image has everything.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
