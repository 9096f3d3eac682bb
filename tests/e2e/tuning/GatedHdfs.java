import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;

public class GatedHdfs extends DistributedFileSystem {
  @Override
  public boolean rename(Path from, Path to) throws IOException {
    Gate.passToPublish(to);
    return super.rename(from, to);
  }
}
