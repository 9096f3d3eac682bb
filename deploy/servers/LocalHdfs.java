import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** A name node and a data node on loopback. deploy/local-hdfs starts it with a port, a folder and settings. */
public class LocalHdfs {
  public static void main(String[] arguments) throws Exception {
    File data = new File(arguments[1], "hdfs");
    Configuration settings = new HdfsConfiguration();
    settings.setBoolean("dfs.permissions.enabled", true);
    settings.setBoolean("dfs.namenode.acls.enabled", true);
    settings.setInt("fs.trash.interval", 1440);
    for (int index = 2; index < arguments.length; index++) {
      String[] setting = arguments[index].split("=", 2);
      settings.set(setting[0], setting[1]);
    }
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(settings, data)
            .nameNodePort(Integer.parseInt(arguments[0]))
            .format(!data.exists())
            .build();
    KeyProvider keys = cluster.getNamesystem().getProvider();
    if (keys != null && keys.getMetadata("key") == null) {
      keys.createKey("key", KeyProvider.options(settings));
      keys.flush();
    }
    FileSystem files = cluster.getFileSystem();
    for (String folder : new String[] {"/warehouse", "/user/spark"}) {
      files.mkdirs(new Path(folder));
      files.setOwner(new Path(folder), "spark", "supergroup");
    }
    files.mkdirs(new Path("/tmp"));
    files.setPermission(new Path("/tmp"), new FsPermission((short) 01777));
    System.out.println("HDFS is ready");
    Thread.currentThread().join();
  }
}
