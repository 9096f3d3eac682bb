# A Spark Thrift Server that can only be reached through its proxy. See docs/deployment.md.
services:
  # Owns the network that the other two share, so that either can restart without cutting off the other.
  pod:
    image: debian:bookworm-slim
    command: [sleep, infinity]
    init: true
    user: nobody
    restart: unless-stopped
    ports:
      - 127.0.0.1:10010:10010
      - 127.0.0.1:9410:9410

  spark:
    image: ${SPARK_IMAGE:-apache/spark:3.5.10}
    command:
      - /opt/spark/bin/spark-submit
      - --class=org.apache.spark.sql.hive.thriftserver.HiveThriftServer2
      - --master=local[*]
      - --driver-memory=2g
      - --conf=spark.driver.host=127.0.0.1
      - --conf=spark.ui.enabled=false
      - spark-internal
      - --hiveconf
      - hive.server2.thrift.bind.host=127.0.0.1
      - --hiveconf
      - hive.server2.enable.doAs=false
    network_mode: service:pod
    init: true
    restart: unless-stopped
    volumes:
      # The tables and the embedded metastore.
      - data:/opt/spark/work-dir
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/10000"]
      interval: 10s
      start_period: 5m

  proxy:
    build: ../..
    environment:
      SPARK_DML_PROXY_ADMIN: 0.0.0.0:9410
    network_mode: service:pod
    # With Spark's user and volume, the proxy moves files itself. For HDFS or S3, set storage.roots instead.
    user: "185:185"
    volumes:
      - data:/opt/spark/work-dir
    # Compose stops services in the reverse order, so Spark outlasts the proxy's commits.
    depends_on:
      spark:
        condition: service_healthy
    # Longer than the proxy's shutdown_timeout.
    stop_grace_period: 5m30s
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 65536

volumes:
  data:
