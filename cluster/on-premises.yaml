# ray up cluster/on-premises.yaml     A fixed list of machines with SSH and Docker.
# Set the addresses, the user, the key and the image. See docs/clusters.md.
cluster_name: bladeray

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  # Ray copies this key to the head, which uses it to start the workers. Make one for the purpose.
  ssh_private_key: ~/.ssh/bladeray

docker:
  image: registry.example.com/bladeray:0.1.0
  container_name: bladeray
  run_options:
    - --ulimit nofile=65536:65536
    # For a shared folder, at the same path on every machine:
    # - --volume /mnt/surveys:/mnt/surveys
    # For an object store, a file of AWS_* variables on every machine:
    # - --env-file /etc/bladeray/store.env
  worker_run_options: ["--gpus all"] # Remove it for machines without a GPU.

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
