# A Spark Thrift Server and its proxy in one pod, for Kubernetes 1.29 or later. See docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: spark-thrift-proxy
data:
  config.yaml: |
    listen: 0.0.0.0:10010
    backend: 127.0.0.1:10000
    # The kubelet and Prometheus call the pod's address. The Service does not offer this port.
    admin: 0.0.0.0:9410
    shutdown_timeout: 5m
    log:
      format: json
    # For a warehouse in a bucket, with the pod's own role:
    # storage:
    #   roots:
    #     - {url: "s3a://lake", endpoint: "https://s3.eu-west-1.amazonaws.com", region: eu-west-1, credentials: container}
    # Needed before there is a second replica, or any other proxy on the same metastore:
    # zookeeper:
    #   servers: [zk-0.zk:2181, zk-1.zk:2181, zk-2.zk:2181]
---
apiVersion: v1
kind: Service
metadata:
  name: spark-thrift
spec:
  selector:
    app.kubernetes.io/name: spark-thrift
  # Over HTTP a session spans connections, and only one replica knows it.
  sessionAffinity: ClientIP
  ports:
    - name: thrift
      port: 10000
      targetPort: thrift
---
apiVersion: apps/v1
# A Deployment would start a new pod while an evicted one still commits, and the two would share no locks.
kind: StatefulSet
metadata:
  name: spark-thrift
spec:
  # More than one needs `zookeeper` above, and a metastore and a warehouse that all replicas share.
  replicas: 1
  serviceName: spark-thrift
  selector:
    matchLabels:
      app.kubernetes.io/name: spark-thrift
  template:
    metadata:
      labels:
        app.kubernetes.io/name: spark-thrift
      annotations:
        kubectl.kubernetes.io/default-container: proxy
    spec:
      # The proxy's shutdown_timeout, and a minute for Spark.
      terminationGracePeriodSeconds: 360
      # A Service named spark-dml-proxy would set variables with the prefix of the proxy's settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 185
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault

      # Kubernetes stops a restartable init container only after the ordinary ones have exited.
      # So Spark goes here and the proxy below, and a commit ends before Spark gets its SIGTERM.
      initContainers:
        - name: spark
          restartPolicy: Always
          image: apache/spark:3.5.10
          args:
            - /opt/spark/bin/spark-submit
            - --class=org.apache.spark.sql.hive.thriftserver.HiveThriftServer2
            # Executors outside the pod need another master, and the pod's address as the driver's host.
            - --master=local[2]
            - --conf=spark.driver.host=127.0.0.1
            - --driver-memory=2g
            - --conf=spark.ui.enabled=false
            - spark-internal
            # On loopback, no client can bypass the proxy's locks.
            - --hiveconf
            - hive.server2.thrift.bind.host=127.0.0.1
            - --hiveconf
            - hive.server2.enable.doAs=false
          # A tcpSocket probe comes from outside the pod, and cannot reach loopback.
          startupProbe:
            exec:
              command: [bash, -c, ": </dev/tcp/127.0.0.1/10000"]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            runAsUser: 185
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The tables and the embedded metastore.
            - name: data
              mountPath: /opt/spark/work-dir

      containers:
        - name: proxy
          # Build it from the Dockerfile, push it to your registry, and name it here.
          image: spark-dml-proxy:0.2.0
          ports:
            - name: thrift
              containerPort: 10010
            - name: admin
              containerPort: 9410
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            # With Spark's user and volume, the proxy moves files itself.
            runAsUser: 185
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/spark-dml-proxy
              readOnly: true
            - name: data
              mountPath: /opt/spark/work-dir

      volumes:
        - name: config
          configMap:
            name: spark-thrift-proxy

  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
